// LoRA adapters, against what peft computed with them. tests/parity/tiny_adapters.py makes them.
#include <cstdlib>

#include "support/pretrained.hpp"

using namespace maskattn;
using support::distance;
using support::expected_logits;
using support::logits_of;
using support::tiny_model;
using support::TinyCopy;

TEST_CASE("an adapter gives the logits of peft, alone or in its base model's folder") {
  for (const std::string family : {"t5", "bart", "marian"}) {
    CAPTURE(family);
    const auto expected = expected_logits(family + "-lora");
    const TinyCopy both(family);
    CHECK(distance(logits_of(both.load()), expected) > 0.1);
    both.add_files_of(family + "-lora");
    CHECK(distance(logits_of(both.load()), expected) < 1e-4);

    const TinyCopy alone(family + "-lora");
    alone.set("base_model_name_or_path", tiny_model(family).string(), "adapter_config.json");
    CHECK(distance(logits_of(alone.load()), expected) < 1e-4);
  }
}

TEST_CASE("an adapter and its base model are found in the Hugging Face cache") {
  const support::TempDir cache;
  const auto add = [&](const std::string& name, const std::string& revision) {
    const std::filesystem::path snapshots = cache / ("models--tiny--" + name) / "snapshots";
    std::filesystem::create_directories(snapshots);
    std::filesystem::create_directory_symlink(tiny_model(name), snapshots / revision);
  };
  setenv("HF_HUB_CACHE", cache.path().c_str(), 1);
  add("t5-lora", "main");
  CHECK_ERROR(load_model("tiny/t5-lora"), "adapter_config.json: the base model cannot be had: tiny/t5: no such folder");
  add("t5", "main");
  CHECK(distance(logits_of(Translator<>::load("tiny/t5-lora")), expected_logits("t5-lora")) < 1e-4);

  const TinyCopy pinned("t5-lora");
  pinned.set("revision", "v2", "adapter_config.json");
  CHECK_ERROR(pinned.load(), "hf download tiny/t5 --revision v2");
  unsetenv("HF_HUB_CACHE");
}

TEST_CASE("a tokenizer in an adapter's folder replaces the base model's") {
  const TinyCopy adapter("t5-lora");
  adapter.set("base_model_name_or_path", tiny_model("t5").string(), "adapter_config.json");
  CHECK(adapter.load().vocabulary.encode("lighthouse").size() == 1);
  std::filesystem::copy(tiny_model("t5") / "spiece.model", adapter.path());
  CHECK(adapter.load().vocabulary.encode("lighthouse").size() > 1);
}

TEST_CASE("an adapter that cannot be merged says why") {
  const auto check = [](const char* key, const Json& value, const char* message) {
    const TinyCopy copy("t5");
    copy.add_files_of("t5-lora");
    copy.set(key, value, "adapter_config.json");
    CHECK_ERROR(copy.load(), message);
  };
  check("peft_type", "IA3", "adapter_config.json: peft_type is \"IA3\", which is not supported");
  check("task_type", "SEQ_CLS", "task_type is \"SEQ_CLS\"");
  check("init_lora_weights", "pissa", "init_lora_weights is \"pissa\"");
  check("trainable_token_indices", {3, 4}, "trainable_token_indices is");
  check("use_something_new", true, "use_something_new is true");
  check("ensure_weight_tying", true, "ensure_weight_tying is true");
  check("r", 5, "but the base model, r and rank_pattern need");
  check("rank_pattern", {{"(", 3}}, "rank_pattern has a pattern that cannot be used");
  check("use_dora", true, "lora_magnitude_vector");
  check("lora_bias", true, "has no bias to add that to");
  check("exclude_modules", Json::array({"wo"}), "which is no matrix that target_modules");
  check("layers_to_transform", 1, "which is no matrix that target_modules");

  const TinyCopy other("bart");
  other.add_files_of("t5-lora");
  CHECK_ERROR(other.load(), "is for another model");

  const TinyCopy dora("bart");
  dora.add_files_of("bart-lora");
  dora.set("use_dora", false, "adapter_config.json");
  CHECK_ERROR(dora.load(), "lora_magnitude_vector' has no place in the adapter");
  std::filesystem::rename(dora / "adapter_model.safetensors", dora / "adapter_model.bin");
  CHECK_ERROR(dora.load(), "only as adapter_model.bin, a Python pickle");
}
