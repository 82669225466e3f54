// What outlives one pass: a memo, a cache, a stream, and the setup that a mask keeps.
#include <array>
#include <memory>
#include <type_traits>

#include "support/models.hpp"
#include "support/numbers.hpp"

using namespace maskattn;
using support::distance;

namespace {

struct Reader {
  Encoder<Stack<SAN, Cross>> model{{.layers = 1, .dim = 4, .heads = 2, .positions = Positions::none}, Rng(1)};
  Tensor<> x = Tensor<>::normal({1, 4}, Rng(2));
  Tensor<> memory = Tensor<>::normal({3, 4}, Rng(3));

  Var<> operator()(const Context<>& context) const { return model(context, x, {.causal = true, .memory = {memory}}); }
  Parameter<> values() const { return model.parameters("encoder.layers.0.1.value.weight").front(); }
};

struct KeepsSetup {
  template <Backend B>
  static std::string name() {
    return "keeps";
  }

  template <Backend B>
  struct Layer {
    MaskSetup<B> setup;
    explicit Layer(const MaskSetup<B>& given) : setup(given) {}
    Var<B> operator()(const Context<B>& /*context*/, const Var<B>& x, const Flow<B>& /*flow*/) const {
      return x * setup.config.reach + setup.side->prefix().size();
    }
  };
};

constexpr std::array<Index, 1> same_hypothesis{0};

}  // namespace

TEST_CASE("a memo never changes a result") {
  Reader reader;
  Memo<> memo;
  const Linear<> layer(Rng(1), 4, 4);
  const Var<> first = memo.once(layer, Context<>{}, reader.memory);
  CHECK(memo.once(layer, Context<>{}, reader.memory).view().data() == first.view().data());

  const Var<> before = reader({.memo = &memo});
  SUBCASE("another memory") { reader.memory = Tensor<>::normal({3, 4}, Rng(4)); }
  SUBCASE("a part of it") { reader.memory = reader.memory.slice(0, 0, 2); }
  SUBCASE("a write to it") { reader.memory *= 2; }
  SUBCASE("new weights") { reader.values().assign(1); }
  CHECK(distance(reader({}), before) > 1e-3);
  CHECK(distance(reader({.memo = &memo}), reader({})) == 0);

  const auto gradient = [&](Memo<>* kept) {
    Tape tape;
    Gradients<> gradients;
    tape.backward(sum(exp(reader({.tape = &tape, .gradients = &gradients, .memo = kept}))));
    CHECK(gradients.has(reader.values()));
    return gradients[reader.values()];
  };
  CHECK(distance(gradient(&memo), gradient(nullptr)) == 0);
}

TEST_CASE("a cache refuses a step that does not follow from the earlier ones") {
  static_assert(!std::is_copy_constructible_v<KeyValueCache<>>, "two copies would write to the same rows");
  Reader reader;
  KeyValueCache<> cache({3});
  cache.advance(same_hypothesis);
  CHECK(distance(reader({.cache = &cache}), reader({})) < 1e-6);
  CHECK_ERROR(reader({.cache = &cache}), "a layer ran twice in step 0");
  cache.advance(same_hypothesis);
  const char* error = "the memory or the weights are not those of the earlier steps";
  SUBCASE("another memory") { reader.memory = Tensor<>::normal({3, 4}, Rng(4)); }
  SUBCASE("a write to it") { reader.memory *= 2; }
  SUBCASE("new weights") { reader.values().assign(1); }
  SUBCASE("a step without a pass") {
    cache.advance(same_hypothesis);
    error = "a layer missed step 1";
  }
  CHECK_ERROR(reader({.cache = &cache}), error);
}

TEST_CASE("a cache and a stream refuse to lose gradients or dropout") {
  const Reader reader;
  Tape tape;
  Gradients<> gradients;
  KeyValueCache<> cache({3});
  cache.advance(same_hypothesis);
  CHECK_ERROR(reader({.tape = &tape, .gradients = &gradients, .cache = &cache}),
              "KeyValueCache: a step records nothing");

  Stream<> stream({.max_length = 4});
  const Flow<> flow{.causal = true, .memory = {reader.memory}};
  CHECK_ERROR(stream(reader.model, tape.variable(reader.x), flow), "Stream: a step records nothing");
  const Var<> x = reader.x;
  CHECK_ERROR(stream.attend(&x, 4, x, x, x, mask::full, {.dropout = {0.5, Rng(1)}}), "Stream: a step has no dropout");
}

TEST_CASE("a sublayer may keep its setup, but an observer cannot keep what it is shown") {
  using Kept = Encoder<Stack<KeepsSetup>>;
  const ModelConfig config{
      .layers = 1, .dim = 1, .heads = 1, .norm = Norm::post, .positions = Positions::none, .reach = 7};
  auto first = std::make_unique<Kept>(config, Rng(1));
  const Kept moved = std::move(*first);
  *first = Kept({.layers = 1, .reach = 100}, Rng(1));
  CHECK(moved({}, Tensor<>({1, 1}, {2})).item() == 2 * 7 + std::string("encoder.").size());
  static_assert(!std::is_copy_constructible_v<ObservedAttention<>>);
}
