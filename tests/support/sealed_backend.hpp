// A backend whose memory cannot be touched outside its kernels, as a GPU's cannot.
#pragma once

#include <sys/mman.h>

#include <maskattn/backend/cpu/cpu.hpp>
#include <utility>

namespace support {

/// It has the members that `Backend` lists and no others. Code that reads its memory directly crashes.
struct Sealed {
  using Inner = maskattn::Cpu<float>;
  using Index = maskattn::Index;
  using Scalar = float;
  using PackedMatrix = Inner::PackedMatrix;

  static constexpr maskattn::detail::Grain grain{.parallel = true, .shard = 1, .loss_rows = 144, .tensors = 5};

  static std::shared_ptr<float> allocate(Index count) {
    static Index used = 0;
    maskattn::detail::require(used + count < capacity, "Sealed: out of memory");
    return {std::shared_ptr<float>(), memory() + std::exchange(used, used + count + 1)};
  }

  static void for_each(Index count, const auto& job) {
    for (Index i = count - 1; i >= 0; --i) job(i);
  }

  template <maskattn::detail::Reduce R>
  static void evaluate(const maskattn::detail::Output<float>& out, const maskattn::Shape& shape, const auto& tree) {
    const Opened opened;
    Inner::evaluate<R>(out, shape, tree);
  }

  template <maskattn::detail::Reduce R = maskattn::detail::Reduce::sum>
  static void evaluate_all(auto statements) {
    const Opened opened;
    Inner::evaluate_all<R>(statements);
  }

  // Signatures are deduced from the kernels themselves, so that callers may pass braced lists.
  template <auto Kernel>
  struct Wrapped;
  template <class... Args, void (*Kernel)(Args...)>
  struct Wrapped<Kernel> {
    void operator()(Args... args) const {
      const Opened opened;
      Kernel(args...);
    }
  };
  static constexpr Wrapped<&Inner::upload> upload{};
  static constexpr Wrapped<&Inner::download> download{};
  static constexpr Wrapped<&Inner::pack> pack{};
  static constexpr Wrapped<&Inner::batched_product> batched_product{};
  static constexpr Wrapped<&Inner::best_keys> best_keys{};
  static constexpr Wrapped<&Inner::best_keys_step> best_keys_step{};
  static constexpr Wrapped<&Inner::layer_norm> layer_norm{};
  static constexpr Wrapped<&Inner::layer_norm_backward> layer_norm_backward{};
  static constexpr Wrapped<&Inner::dropout> dropout{};
  static constexpr Wrapped<&Inner::gather> gather{};
  static constexpr Wrapped<&Inner::scatter_add> scatter_add{};
  static constexpr Wrapped<&Inner::scan> scan{};
  static constexpr Wrapped<&Inner::order> order{};
  static constexpr Wrapped<&Inner::cross_entropy> cross_entropy{};
  static constexpr Wrapped<&Inner::top_k> top_k{};

  template <class Tree>
  static void differentiate(const maskattn::View<const float>& seed, const maskattn::Shape& shape, const Tree& tree) {
    static_assert(std::is_trivially_copyable_v<Tree>);
    const Opened opened;
    Inner::differentiate(seed, shape, tree);
  }
  static void product(Inner::Out c, Inner::In a, const auto& b, const maskattn::detail::Epilogue<float>& last) {
    const Opened opened;
    Inner::product(c, a, b, last);
  }
  template <class Mask>
  static void attention(const maskattn::detail::AttentionArguments<float>& call, const Mask& mask) {
    static_assert(std::is_trivially_copyable_v<Mask>);
    const Opened opened;
    Inner::attention(call, mask);
  }
  static void attention_backward(const maskattn::detail::AttentionArguments<float>& call, const auto& mask,
                                 const maskattn::detail::AttentionGradients<float>& gradients) {
    const Opened opened;
    Inner::attention_backward(call, mask, gradients);
  }
  static void attention_weights(const maskattn::detail::AttentionArguments<float>& call, const auto& mask) {
    const Opened opened;
    Inner::attention_weights(call, mask);
  }
  static void attention_step(const maskattn::detail::StepArguments<float>& call, const auto& mask) {
    const Opened opened;
    Inner::attention_step(call, mask);
  }

 private:
  static constexpr Index capacity = Index{1} << 22;

  static float* memory() {
    static void* const start = ::mmap(nullptr, 4 * capacity, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return static_cast<float*>(start);
  }

  struct Opened {
    Opened() { ::mprotect(memory(), 4 * capacity, PROT_READ | PROT_WRITE); }
    Opened(const Opened&) = delete;
    Opened& operator=(const Opened&) = delete;
    ~Opened() { ::mprotect(memory(), 4 * capacity, PROT_NONE); }
  };
};

}  // namespace support
