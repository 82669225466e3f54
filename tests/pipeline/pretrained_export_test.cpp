// `export_model`, against the folders that transformers wrote. tests/parity/ has transformers load its results.
#include <maskattn/pipeline/export.hpp>
#include <maskattn/pretrained/weight_files.hpp>

#include "support/pretrained.hpp"

using namespace maskattn;
using support::distance;
using support::logits_of;
using support::read_json;
using support::tiny_model;
using support::TinyCopy;

TEST_CASE("an exported model has the tensors and the settings that transformers gave it") {
  for (const std::string family : support::families) {
    CAPTURE(family);
    const support::TempDir out;
    export_model(Translator<>::load(tiny_model(family)), out.path());
    CHECK(distance(logits_of(Translator<>::load(out.path())), support::expected_logits(family)) < 1e-4);
    CHECK((detail::WeightFiles(out.path()).names() == detail::WeightFiles(tiny_model(family)).names()));

    const Json original = read_json(tiny_model(family) / "config.json");
    const Json exported = read_json(out / "config.json");
    for (const auto& item : exported.items()) {
      CAPTURE(item.key());
      if (item.value() == "silu" || item.key() == "task_specific_params") continue;  // spelled in another way
      CHECK(item.value().dump() == original.value(item.key(), Json(true)).dump());
    }
  }
}

TEST_CASE("an exported model keeps its search, its tasks and its prefix") {
  for (const std::string family : support::families) {
    const Json expected = read_json(tiny_model(family) / "expected.json");
    const TinyCopy copy(family);
    for (const Json& search : expected.at("searches")) {
      INFO(family, " with ", search.at("settings").dump());
      support::write_file(copy / "generation_config.json", search.at("settings").dump());
      AnyModel model = load_model(copy.path());
      model.text.source_prefix = "say:";
      const support::TempDir out;
      export_model(model, out.path());
      const AnyModel again = load_model(out.path());
      CHECK(settings_to_json(again.search).dump() == settings_to_json(model.search).dump());
      CHECK(again.text.source_prefix == "say: ");
      CHECK((again.tasks == model.tasks));
    }
  }
}

TEST_CASE("an exported model keeps its penalties, bans, end tokens and sampling") {
  AnyModel model = load_model(tiny_model("marian"));
  for (const char* assignment :
       {"beam=1", "n_best=2", "length_exponent=-1", "min_length=2", "max_length=9", "no_repeat=2", "no_copy=3",
        "repetition_penalty=1.5", "copy_bonus=2", "banned=[[7,8],[5]]", "banned_first=[6]", "end_tokens=[5]",
        "stop=full", "first_token=4", "sample=true", "temperature=2", "top_k=3", "top_p=0.5", "min_p=0.25"}) {
    set_setting(model.search, assignment);
  }
  const support::TempDir out;
  export_model(model, out.path());
  CHECK(settings_to_json(load_model(out.path()).search).dump() == settings_to_json(model.search).dump());
}

TEST_CASE("tables that are not tied, and adapters, keep their logits in an exported model") {
  const auto check = [](const TinyCopy& copy) {
    export_model(copy.load(), copy / "out");
    CHECK(distance(logits_of(Translator<>::load(copy / "out")), logits_of(copy.load())) < 1e-5);
  };
  for (const std::string family : {"t5", "bart", "marian"}) {
    CAPTURE(family);
    const TinyCopy copy(family);
    copy.set("transformers_version", "5.0.0");
    copy.copy_tensor(family == "t5" ? "shared.weight" : "model.shared.weight", "lm_head.weight", -1);
    if (family != "t5") copy.add_files_of(family + "-lora");
    if (family == "marian") copy.copy_tensor("lm_head.weight", "model.decoder.embed_tokens.weight");
    check(copy);
  }
}

TEST_CASE("what transformers has no equal of is not exported") {
  const support::TempDir dir;
  AnyModel t5 = load_model(tiny_model("t5"));
  t5.search.length_penalty = LengthPenalty::gnmt;
  CHECK_ERROR(export_model(t5, dir / "out"), "setting length_penalty is gnmt");

  const auto changed = [&](const std::function<void(ModelConfig&)>& change) {
    ModelConfig config = t5.config();
    change(config);
    export_model(Translator<>{AnySeq2Seq<>(config, Rng(1)), t5.vocabulary}, dir / "out");
  };
  CHECK_ERROR(changed([](ModelConfig& c) { c.stack = "+dman,t5,ffn"; }), "setting stack is \"+dman,t5,ffn\"");
  CHECK_ERROR(changed([](ModelConfig& c) { c.scale_scores = true; }), "setting scale_scores is true");
  CHECK_ERROR(changed([](ModelConfig& c) { c.tie_embeddings = false; }), "setting tie_embeddings is false");
  CHECK_ERROR(export_model(load_model(support::test_file("cli/format-1")), dir / "out"),
              "did not begin as a pretrained one");
  CHECK_FALSE(std::filesystem::exists(dir / "out"));
}

TEST_CASE("an export leaves what its folder holds as it is") {
  const AnyModel model = load_model(tiny_model("t5"));
  const support::TempDir out;
  support::write_file(out / "README.md", "A card");
  export_model(model, out.path());
  CHECK(support::read_file(out / "README.md") == "A card");

  const std::string weights = support::read_file(out / "model.safetensors");
  CHECK_ERROR(export_model(load_model(tiny_model("bart")), out.path()), "Export to a new or empty folder");
  CHECK((support::read_file(out / "model.safetensors") == weights));
}
