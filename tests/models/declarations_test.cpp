// What sublayers declare of themselves: their needs, their form in a decoder, and their own settings.
#include "support/models.hpp"
#include "support/numbers.hpp"
#include "support/own_masks.hpp"

using namespace maskattn;

namespace {

using support::Kin;

/// Its name suggests a tree, but it needs none.
template <Backend B>
struct Treetop : FullMask<B> {
  static std::string name() { return "tree:top"; }
};

/// A whole sublayer, which scales its rows.
struct Gain {
  template <Backend B>
  static std::string name() {
    return "gain";
  }

  template <Backend B>
  struct Layer {
    static constexpr SublayerNeeds needs{.whole_sentence = true, .in_decoder = "ffn"};
    struct Settings {
      double factor = 2;
      static void describe(auto& self, auto&& visit) { visit(self.factor, Setting{"factor", "of every row"}); }
    };
    double factor;
    Layer(const MaskSetup<B>& /*setup*/, const Settings& settings) : factor(settings.factor) {}
    Var<B> operator()(const Context<B>& /*context*/, const Var<B>& x, const Flow<B>& /*flow*/) const {
      return x * factor;
    }
  };
};

SublayerRegistry<> with_own() {
  auto known = SublayerRegistry<>::standard();
  known.add<MaskAttention<Kin>, MaskAttention<Treetop>, Gain, Windowed<8, GaussianSAN<>>>();
  return known;
}

ModelConfig stacked(const std::string& stack, SublayerSettings settings = {}) {
  ModelConfig config = support::small_config();
  config.stack = stack;
  config.sublayer_settings = std::move(settings);
  return config;
}

}  // namespace

TEST_CASE("what a sublayer needs comes from its declaration, and not from its name") {
  const auto known = with_own();
  const auto decoder = [&](const char* stack) { return AnySeq2Seq<>::resolved(stacked(stack), known).decoder_stack; };
  CHECK(decoder("kin,ffn") == "alibi,cross,ffn");
  CHECK(decoder("+kin,kin@1/dman,ffn") == "+alibi,alibi@1/dman,cross,ffn");
  CHECK(decoder("gain,san") == "ffn,cross,san");
  CHECK(decoder("tree:top,ffn") == "tree:top,cross,ffn");
  CHECK(decoder("window8:gaussian,ffn") == "window8:gaussian,cross,ffn");

  CHECK(AnySeq2Seq<>(stacked("san@1/kin,ffn"), Rng(1), known).needs_trees());
  CHECK_FALSE(AnySeq2Seq<>(stacked("tree:top,ffn"), Rng(1), known).needs_trees());
  using Nested = Stack<FirstLayers<1, SAN, Grafted<MaskAttention<Kin>>>>;
  CHECK(Encoder<Nested>(support::small_config(), Rng(1)).needs_trees());
}

TEST_CASE("a model refuses a sublayer whose needs it cannot meet") {
  const auto known = with_own();
  ModelConfig config = stacked("san,ffn");
  config.decoder_stack = "kin,ffn";
  CHECK_ERROR(AnyCmlm<>(config, Rng(1), known), "only a source has a tree");
  config.decoder_stack = "gain,ffn";
  CHECK_ERROR(AnySeq2Seq<>(config, Rng(1), known), "reads the whole sentence");
  CHECK(AnyCmlm<>(config, Rng(1), known).config().decoder_stack == "gain,cross,ffn");
  CHECK_ERROR(AnyLanguageModel<>(stacked("kin,ffn"), Rng(1), known), "a sublayer that reads a tree");
  CHECK_ERROR(LanguageModel<Stack<Gain>>(stacked("gain"), Rng(1)), "a sublayer that reads the whole sentence");
}

TEST_CASE("check_mask skips the causal checks of a sublayer that needs the whole sentence") {
  const MaskReport report = check_mask<Gain>({.length = 16});
  CHECK((report.gradients.passed() && report.leakage.outcome == MaskReport::Outcome::skipped));
  support::check_holds(report.decoding.note, "needs the whole sentence");
}

TEST_CASE("a sublayer gets its own settings, and the model's config spells them out") {
  const auto known = with_own();
  const auto slope = [](const auto& model) { return model.parameters("encoder.layers.0.0.mask.slope")[0].value(); };
  const Encoder<AnyStack> usual(stacked("kin"), Rng(1), known);
  const SublayerSettings defaults{{"kin.start", 0.5}, {"kin.radius", 2}, {"kin.frozen", false}, {"kin.fade", "linear"}};
  CHECK((usual.config().sublayer_settings == defaults));
  CHECK(support::distance(slope(usual), {0.5, 0.5}) == 0);

  const SublayerSettings given{{"kin.start", 2}, {"kin.radius", 3}, {"kin.frozen", true}, {"kin.fade", "square"}};
  const Encoder<Stack<MaskAttention<Kin>>> typed(stacked("kin", given), Rng(1));
  CHECK((typed.config().sublayer_settings == given));
  CHECK(support::distance(slope(typed), {4, 4}) == 0);
  CHECK(typed.parameters("encoder.layers.0.0.mask.slope")[0].frozen());

  ModelConfig bare = stacked("gain", {{"gain.factor", 3}, {"kin.start", 1}});
  bare.positions = Positions::none;
  bare.norm = Norm::post;
  const Encoder<AnyStack> scaled(bare, Rng(1), known);
  CHECK(scaled({}, Tensor<>::full({1, 12}, 1)).value().to_vector().at(0) == 9);
  CHECK((scaled.config().sublayer_settings == SublayerSettings{{"gain.factor", 3}}));
}

TEST_CASE("a sublayer's setting of the wrong name, type or range is refused") {
  const auto known = with_own();
  const auto build = [&](const char* key, const SettingValue& value) {
    return Encoder<AnyStack>(stacked("kin", {{key, value}}), Rng(1), known);
  };
  CHECK_ERROR(build("kin.strat", 1), "there is no setting kin.strat");
  CHECK_ERROR(build("kin.start", 11), "setting kin.start is 11, but must be from 0 to 10");
  CHECK_ERROR(build("kin.start", std::numeric_limits<double>::quiet_NaN()), "setting kin.start is nan");
  CHECK_ERROR(build("kin.start", true), "setting kin.start must be a number");
  CHECK_ERROR(build("kin.radius", 1.5), "must be a whole number from 1 to 9");
  CHECK_ERROR(build("kin.frozen", 1), "setting kin.frozen must be true or false");
  CHECK_ERROR(build("kin.fade", "cubic"), "setting kin.fade must be one of linear,square");
}
