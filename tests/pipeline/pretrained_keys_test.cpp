// Each key and tensor of a Hugging Face folder is obeyed, or refused by name.
#include "support/pretrained.hpp"

using namespace maskattn;
using support::distance;
using support::expected_logits;
using support::logits_of;
using support::TinyCopy;

TEST_CASE("untied tables are read from their own tensors, and never from the shared one") {
  for (const std::string family : {"bart", "marian"}) {
    CAPTURE(family);
    const TinyCopy copy(family);
    copy.set("transformers_version", "5.0.0");
    copy.set("tie_word_embeddings", false);
    CHECK_ERROR(copy.load(), "has no tensor 'lm_head.weight'");
    for (const char* name :
         {"model.encoder.embed_tokens.weight", "model.decoder.embed_tokens.weight", "lm_head.weight"}) {
      copy.copy_tensor("model.shared.weight", name);
    }
    copy.copy_tensor("model.shared.weight", "model.shared.weight", 0);
    CHECK(distance(logits_of(copy.load()), expected_logits(family)) < 1e-4);
    CHECK_FALSE(copy.load().model.config().tie_output);
  }
}

TEST_CASE("a stored table that differs from the tied one counts if transformers 5 wrote the folder") {
  const TinyCopy copy("t5");
  const std::vector<double> plain = logits_of(copy.load());
  copy.copy_tensor("shared.weight", "lm_head.weight", 2);
  CHECK(distance(logits_of(copy.load()), plain) == 0);

  copy.set("transformers_version", "5.0.0");
  std::vector<double> doubled = plain;
  for (double& logit : doubled) logit *= 2;
  CHECK(distance(logits_of(copy.load()), doubled) == 0);

  copy.copy_tensor("shared.weight", "lm_head.weight");
  CHECK(copy.load().model.config().tie_output);
  copy.copy_tensor("shared.weight", "decoder.embed_tokens.weight", 2);
  CHECK_FALSE(copy.load().model.config().tie_embeddings);
  CHECK(distance(logits_of(copy.load()), plain) > 0.1);
}

TEST_CASE("Marian's stored positions are used") {
  const TinyCopy copy("marian");
  const std::string name = "model.decoder.embed_positions.weight";
  std::vector<float> table = detail::sinusoids<Cpu<float>>(1024, 16, true).to_vector();
  copy.set_tensor(name, {1024, 16}, table);
  CHECK(copy.load().model.config().positions == Positions::sinusoid_halves);

  table.back() += 1;  // which no short text reaches
  copy.set_tensor(name, {1024, 16}, table);
  CHECK(copy.load().model.config().positions == Positions::learned);
  CHECK(distance(logits_of(copy.load()), expected_logits("marian")) < 1e-4);

  copy.copy_tensor(name, name, 0);
  CHECK(distance(logits_of(copy.load()), expected_logits("marian")) > 0.1);
}

TEST_CASE("transformers_weights names the file of weights") {
  const TinyCopy copy("t5");
  std::filesystem::copy(copy / "model.safetensors", copy / "other.safetensors");
  copy.copy_tensor("shared.weight", "shared.weight", 0);
  copy.set("transformers_weights", "other.safetensors");
  CHECK(distance(logits_of(copy.load()), expected_logits("t5")) < 1e-4);
  for (const char* name : {"../other.safetensors", "/other.safetensors", "other.bin", ""}) {
    copy.set("transformers_weights", name);
    CHECK_ERROR(copy.load(), "which is no safetensors file, or index of such files, in this folder");
  }
}

TEST_CASE("generation_config.json replaces the search of config.json, but not its prefix") {
  const TinyCopy copy("t5");
  copy.set("num_beams", 3);
  copy.set("prefix", "The ");
  CHECK(copy.load().search.beam == 1);
  CHECK(copy.load().text.source_prefix == "The ");
  std::filesystem::remove(copy / "generation_config.json");
  CHECK(copy.load().search.beam == 3);
}

TEST_CASE("the token that closes the source is the tokenizer's, wherever it stands among the end tokens") {
  const TinyCopy copy("t5");
  for (const char* file : {"generation_config.json", "config.json"}) {
    copy.set("eos_token_id", {7, 1}, file);
    CHECK(copy.load().model.config().end_token == 1);
  }
  CHECK((copy.load().search.end_tokens == Tokens{7}));
  copy.set("eos_token_id", {7, 8}, "generation_config.json");
  CHECK_ERROR(copy.load(), "generation_config.json: eos_token_id leaves out 1");
  copy.set("eos_token_id", nullptr, "generation_config.json");
  CHECK_ERROR(copy.load(), "generation_config.json: has no eos_token_id");
}

TEST_CASE("a key that changes the output and has no equal here is refused by name") {
  const Json keys{{"quantization_config", {{"quant_method", "bitsandbytes"}}},
                  {"auto_map", {{"AutoModelForSeq2SeqLM", "own.Model"}}},
                  {"pruned_heads", {{"0", Json::array({1})}}},
                  {"tie_encoder_decoder", true},
                  {"is_encoder_decoder", false},
                  {"is_causal", false},
                  {"sliding_window", 4},
                  {"hidden_size", 32}};
  for (const auto& item : keys.items()) {
    const TinyCopy copy("bart");
    copy.set(item.key().c_str(), item.value());
    CHECK_ERROR(copy.load(), "config.json: " + item.key());
  }
  const TinyCopy neutral("bart");
  neutral.set("pruned_heads", Json::object());
  neutral.set("tie_encoder_decoder", false);
  neutral.set("hidden_size", 16);
  CHECK_NOTHROW(neutral.load());
}

TEST_CASE("a task that cannot be followed fails when it is used, and not before") {
  const TinyCopy copy("t5");
  copy.edit("config.json", [](Json& json) { json["task_specific_params"]["odd"] = {{"decoder_start_token_id", 5}}; });
  Translator<> model = copy.load();
  CHECK_NOTHROW(model.use_task("short"));
  CHECK_ERROR(model.use_task("odd"), "task odd: decoder_start_token_id is 5");
}

TEST_CASE("a folder of ours may name tasks") {
  const TinyCopy copy("t5");
  const support::TempDir own;
  copy.load().save(own.path());
  Json config = support::read_json(own / "config.json");
  config["tasks"] = {{"wide", {{"beam", 7}}}};
  support::write_file(own / "config.json", config.dump());
  AnyModel model = load_model(own.path());
  model.use_task("wide");
  CHECK(model.search.beam == 7);

  config["tasks"] = {{"wide", 7}};
  support::write_file(own / "config.json", config.dump());
  CHECK_ERROR(load_model(own.path()), "tasks must hold an object of settings for each name");
}
