// Both sides of a race between matrix products on one core, on the same memory. compare.py runs this.
#include <map>
#include <maskattn/backend/build_info.hpp>
#include <maskattn/backend/cpu/cpu.hpp>
#include <maskattn/ops/reductions.hpp>
#include <oneapi/dnnl/dnnl.hpp>
#include <optional>
#include <string>

#include "../threads.hpp"
#include "serving.hpp"

namespace bench {
namespace {

using namespace maskattn;
using B = Cpu<float>;
using Layout = dnnl::memory::desc;
constexpr auto fp32 = dnnl::memory::data_type::f32;

/// c = a b, in every way.
class Product {
 public:
  std::map<std::string, std::function<void()>> ways;

  Product(Index m, Index n, Index k, const std::string& layout)
      : a_(Tensor<>::normal({m, k}, Rng(1))), b_(Tensor<>::normal({k, n}, Rng(2))), c_(Tensor<>::zeros({m, n})) {
    const bool a_turned = layout == "tn";
    const bool b_turned = layout == "nt" || layout == "packed";
    const MatrixView<float> a{a_.mutable_view().data(), m, k, a_turned ? 1 : k, a_turned ? m : 1};
    const MatrixView<float> b{b_.mutable_view().data(), k, n, b_turned ? 1 : n, b_turned ? k : 1};
    const MatrixView<float> c = c_.mutable_view().matrix();

    B::pack(packed_, b);
    ways["maskattn"] = [=, this, packed = layout == "packed"] {
      packed ? B::product(c, a, packed_, {}) : B::product(c, a, b, {});
    };
    ways["oneDNN sgemm"] = [=] {
      dnnl::sgemm(a_turned ? 'T' : 'N', b_turned ? 'T' : 'N', m, n, k, 1, a.data, a_turned ? m : k, b.data,
                  b_turned ? k : n, 0, c.data, n);
    };
    ways["oneDNN matmul"] = matmul_primitive(wrap(c), wrap(a), wrap(b), layout == "packed");
  }

  /// How far each of oneDNN's results is from ours, relative to the largest element.
  json errors() {
    ways.at("maskattn")();
    const Tensor<> ours = c_.clone();
    json found;
    for (const auto& [name, way] : ways) {
      c_.assign(0);
      way();
      if (name != "maskattn") found[name] = max(abs(c_ - ours)).item() / max(abs(ours)).item();
    }
    return found;
  }

 private:
  dnnl::memory wrap(MatrixView<float> m) const {
    return {Layout({m.rows, m.cols}, fp32, {m.row_stride, m.col_stride}), engine_, m.data};
  }

  std::function<void()> matmul_primitive(const dnnl::memory& c, const dnnl::memory& a, dnnl::memory b, bool packed) {
    const Layout free(b.get_desc().get_dims(), fp32, dnnl::memory::format_tag::any);
    const dnnl::matmul::primitive_desc plan(engine_, a.get_desc(), packed ? free : b.get_desc(), c.get_desc());
    dnnl::memory weights = packed ? dnnl::memory(plan.weights_desc(), engine_) : b;
    if (packed) dnnl::reorder(b, weights).execute(stream_, b, weights);
    const std::unordered_map<int, dnnl::memory> given{
        {DNNL_ARG_SRC, a}, {DNNL_ARG_WEIGHTS, weights}, {DNNL_ARG_DST, c}};
    return [this, given, primitive = dnnl::matmul(plan)] { primitive.execute(stream_, given); };
  }

  Tensor<> a_;
  Tensor<> b_;
  Tensor<> c_;
  B::PackedMatrix packed_;
  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream_{engine_};
};

void serve() {
  if (build_info().simd == "avx2_fma") dnnl::set_max_cpu_isa(dnnl::cpu_isa::avx2);
  reply({{"simd", build_info().simd}});
  std::optional<Product> product;
  for (std::string line; std::getline(std::cin, line);) {
    const json request = json::parse(line);
    if (request.at("do") == "prepare") {
      reply(product.emplace(request.at("m"), request.at("n"), request.at("k"), request.at("layout")).errors());
    } else {
      reply(time_calls(product.value().ways.at(request.at("way")), request.at("seconds")));
    }
  }
}

}  // namespace
}  // namespace bench

int main() try {
  bench::with_threads(1, bench::serve);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "maskattn_products: " << error.what() << '\n';
  return 1;
}
