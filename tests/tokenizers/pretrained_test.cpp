// The expected pieces and texts are those of transformers, which tests/parity/test_tokenizers.py compares at large.
#include <filesystem>
#include <string>

#include "maskattn/pretrained/tokenizer_files.hpp"
#include "maskattn/tokenizers/subword_dropout.hpp"
#include "support/files.hpp"
#include "support/numbers.hpp"

using namespace maskattn;
using detail::SortedJson;

namespace {

constexpr auto source_side = detail::TextSide::source;
constexpr auto target_side = detail::TextSide::target;

/// A copy of a tiny model's folder, as this version of transformers would have written it.
class TinyTokenizer : public support::TempDir {
 public:
  TinyTokenizer(const std::string& name, const std::string& version)
      : family_(name == "bart"     ? Subwords::bart
                : name == "marian" ? Subwords::marian
                                   : Subwords::t5) {
    std::filesystem::copy(support::test_file("pipeline/pretrained/" + name), path());
    set("config.json", "transformers_version", version);
    size = json("config.json").at("vocab_size");
  }

  SortedJson json(const char* file) const { return SortedJson::parse(support::read_file(*this / file)); }

  /// `key` may be a path, as in "model/dropout".
  void set(const char* file, const std::string& key, const SortedJson& value) const {
    SortedJson content = json(file);
    content[SortedJson::json_pointer('/' + key)] = value;
    support::write_file(*this / file, content.dump());
  }
  void step(const char* key, const char* value) const { set("tokenizer.json", key, SortedJson::parse(value)); }
  void configure(const std::string& key, const SortedJson& value) const { set("tokenizer_config.json", key, value); }

  /// Its files stay as they are.
  void make_ours() const { support::write_file(*this / "config.json", R"({"format_version": 1})"); }

  Vocabulary read() const {
    return detail::Access::make<Vocabulary>(detail::TokenizerReader::read(path(), family_, size));
  }

  std::string round_trip(const std::string& text) const {
    const Vocabulary words = read();
    return words.decode(words.encode(text));
  }

  int size = 0;

 private:
  Subwords family_;
};

/// As from a folder of ours.
Vocabulary saved_and_read(const Vocabulary& words) {
  const support::TempDir dir;
  for (const auto& [name, bytes] : words.files()) support::write_file(dir / name, bytes);
  support::write_file(dir / "config.json", R"({"format_version": 1})");
  return detail::Access::make<Vocabulary>(detail::TokenizerReader::read(dir.path(), *words.family(), words.size()));
}

}  // namespace

TEST_CASE("the steps of tokenizer.json count for transformers 4, and for 5 only without a class of the family") {
  for (const bool four : {true, false}) {
    const TinyTokenizer flan("flan", four ? "4.57.6" : "5.0.0");
    flan.step("normalizer", R"({"type": "Sequence", "normalizers": [{"type": "NFKC"}, {"type": "Lowercase"},
      {"type": "Replace", "pattern": {"Regex": "[0-9]+"}, "content": "n"},
      {"type": "Strip", "strip_left": true, "strip_right": true}]})");
    const std::string text = "\tThe 12 ｒafts ";
    CHECK(flan.round_trip(text) == (four ? "the n rafts" : "The 12 afts"));
    CHECK(saved_and_read(flan.read()).encode(text) == flan.read().encode(text));
    flan.configure("tokenizer_class", "PreTrainedTokenizerFast");
    CHECK(flan.round_trip(text) == "the n rafts");
  }
}

TEST_CASE("pre-tokenizers and decoders run in their order") {
  const TinyTokenizer flan("flan", "4.57.6");
  const auto split = [&](const char* behavior) {
    flan.step("pre_tokenizer", R"({"type": "Sequence", "pretokenizers": [
      {"type": "Split", "pattern": {"String": "r"}, "invert": false}, {"type": "Metaspace", "replacement": "▁"}]})");
    flan.set("tokenizer.json", "pre_tokenizer/pretokenizers/0/behavior", behavior);
    return flan.round_trip("ferry");
  };
  CHECK(split("Removed") == "fe y");
  CHECK(split("Isolated") == "fe r r y");
  CHECK(split("MergedWithPrevious") == "fer r y");
  CHECK(split("MergedWithNext") == "fe r ry");
  CHECK(split("Contiguous") == "fe rr y");
  flan.step("decoder", R"({"type": "Replace", "pattern": {"String": "▁"}, "content": "_"})");
  CHECK(flan.round_trip("ferry") == "_fe_rr_y");
}

TEST_CASE("tokenizer.json comes before spiece.model, but not in a folder of ours with plain copies of both") {
  const TinyTokenizer t5("t5", "5.0.0");
  const TinyTokenizer flan("flan", "5.0.0");
  support::write_file(t5 / "tokenizer_config.json", R"({"extra_ids": 2})");
  SortedJson newer = flan.json("tokenizer.json");
  newer["added_tokens"].push_back({{"id", 112}, {"content", "beacon"}});
  support::write_file(t5 / "tokenizer.json", newer.dump());
  CHECK(t5.read().encode("beacon") == Tokens{112});
  t5.make_ours();
  CHECK(t5.read().encode("lighthouse") == Tokens{112});
}

TEST_CASE("an added token's flags say where it is found") {
  TinyTokenizer bart("bart", "5.0.0");
  const Token added = bart.size++;
  const auto add = [&](const char* flag) {
    bart.configure("added_tokens_decoder/" + std::to_string(added), {{"content", "owl"}, {flag, true}});
    return bart.round_trip("a owl , owls");
  };
  CHECK(add("normalized") == "a owl , owls");
  CHECK(add("lstrip") == "aowl ,owls");
  CHECK(add("rstrip") == "a owl, owls");
  add("single_word");
  CHECK(std::ranges::count(bart.read().encode("owl, owls _owl"), added) == 1);
  CHECK(add("special") == "a  , s");
  bart.configure("split_special_tokens", true);
  CHECK(bart.round_trip("<s> owl") == "<s> owl");
}

TEST_CASE("special_tokens_map.json names tokens where tokenizer_config.json lists none") {
  TinyTokenizer bart("bart", "5.0.0");
  const Token added = bart.size++;
  support::write_file(bart / "special_tokens_map.json", R"({"mask_token": {"content": "[X]", "lstrip": true}})");
  CHECK(bart.round_trip("a [X]") == "a [X]");
  std::filesystem::remove(bart / "tokenizer_config.json");
  CHECK(bart.read().encode(" [X]") == Tokens{added});
}

TEST_CASE("T5's legacy and add_prefix_space, and BART's clean-up of spaces, count for transformers 4 alone") {
  for (const bool four : {true, false}) {
    const TinyTokenizer t5("t5", four ? "4.57.6" : "5.0.0");
    const Tokens spaced = t5.read().encode("x");
    t5.configure("legacy", false);
    CHECK(t5.round_trip("a<extra_id_0>b") == (four ? "ab" : "a b"));
    t5.configure("add_prefix_space", false);
    CHECK(t5.read().encode("x") == (four ? Tokens{spaced.back()} : spaced));

    const TinyTokenizer bart("bart", four ? "4.57.6" : "5.0.0");
    bart.configure("clean_up_tokenization_spaces", true);
    const Vocabulary saved = saved_and_read(bart.read());
    CHECK(saved.decode(saved.encode("it 's late !")) == (four ? "it's late!" : "it 's late !"));
  }
}

TEST_CASE("a post-processor may open a text, and must close it with the model's end token") {
  const TinyTokenizer flan("flan", "4.57.6");
  flan.step("post_processor", R"({"type": "BertProcessing", "cls": ["<pad>", 0], "sep": ["</s>", 1]})");
  CHECK(flan.read().opening() == Tokens{0});
  flan.step("post_processor/sep/1", "2");
  CHECK_ERROR(flan.read(), "ends a text with id 2, which is not supported where config.json has the eos_token_id 1");
  flan.step("post_processor", "null");
  CHECK_ERROR(flan.read(), "tokenizer.json: a post_processor that puts 0 tokens after a text is not supported");
}

TEST_CASE("what is not supported in a tokenizer is refused by name") {
  const auto check = [](const char* name, const char* file, const char* key, const char* value, const char* error) {
    const TinyTokenizer tiny(name, "4.57.6");
    tiny.set(file, key, SortedJson::parse(value));
    CHECK_ERROR(tiny.read(), detail::concat(file, ": ", error));
  };
  const char* steps = "tokenizer.json";
  check("flan", steps, "normalizer", R"({"type": "Nmt"})", "the normalizer Nmt is not supported");
  check("flan", steps, "pre_tokenizer", R"({"type": "UnicodeScripts"})", "the pre_tokenizer UnicodeScripts is not");
  check("flan", steps, "decoder", R"({"type": "CTC"})", "the decoder CTC is not supported");
  check("flan", steps, "model/type", R"("WordLevel")", "the model WordLevel is not supported");
  check("flan", steps, "normalizer/normalizers/2/pattern/Regex", R"("(")", "ICU could not compile the pattern (");
  check("flan", steps, "normalizer/normalizers/0/precompiled_charsmap", R"("AAAA")", "precompiled_charsmap is damaged");
  const char* config = "tokenizer_config.json";
  check("t5", config, "tokenizer_class", R"("ByT5Tokenizer")", "the tokenizer_class ByT5Tokenizer is not supported");
  check("t5", config, "auto_map", R"({"AutoTokenizer": ["a.B", null]})", "auto_map is not supported");
  check("marian", config, "sp_model_kwargs", R"({"enable_sampling": true})", "sp_model_kwargs is not supported");
  check("marian", config, "added_tokens_decoder/0/single_word", "true", "the token </s> has single_word");
}

TEST_CASE("a folder of ours with plain copies of a tokenizer's files keeps them, and its fingerprint and ids") {
  const auto check = [](const char* name, const char* fingerprint) {
    const TinyTokenizer tiny(name, "4.57.6");
    const Tokens ids = tiny.read().encode("the lighthouse <extra_id_0>keeper");
    tiny.make_ours();
    tiny.configure("tokenizer_class", "AnyOther");
    tiny.configure("add_prefix_space", false);
    tiny.configure("additional_special_tokens", {"keeper"});
    const Vocabulary words = tiny.read();
    CHECK(words.fingerprint() == fingerprint);
    CHECK(words.encode("the lighthouse <extra_id_0>keeper") == ids);
    for (const auto& file : words.files()) CHECK((file.second == support::read_file(tiny / file.first)));
  };
  check("t5", "e6613f869429b6c7");
  check("flan", "b6d7e5efff2f0dfe");
  check("bart", "a28111dc5d05e691");
  check("marian", "6be8c4b55032ab46");
}

TEST_CASE("a pretrained vocabulary takes new characters in its spare rows first, and keeps its ids") {
  for (const char* name : {"t5", "flan", "marian"}) {
    for (const std::string version : {"4.57.6", "5.0.0", "ours"}) {
      INFO(name, " of ", version);
      const TinyTokenizer tiny(name, version);
      if (version == "ours") tiny.make_ours();
      const Vocabulary before = tiny.read();
      const Vocabulary one_more = before.with_characters({U'Ö', U'e', U' '});
      CHECK(one_more.used() == before.used() + 1);
      CHECK(one_more.size() == std::max(before.size(), one_more.used()));

      const std::string text = "Öl e<e {ﬁ} ¥¥ 😀";  // The normaliser's one rule would split the ligature.
      const Vocabulary after = one_more.with_characters({U'<', U'{', U'}', U'ﬁ', U'¥', U'😀', U'▁'});
      CHECK(after.size() == before.used() + 7);
      CHECK(!before.spells("ﬁ", target_side));
      CHECK(after.spells(text, source_side));
      CHECK(after.decode(after.encode_target(text)) == text);
      CHECK(after.encode("the lighthouse keeper") == before.encode("the lighthouse keeper"));
      CHECK(saved_and_read(after).encode(text) == after.encode(text));
      CHECK(saved_and_read(after).fingerprint() == after.fingerprint());
      CHECK((saved_and_read(after).files() == after.files()));
    }
  }
  const Vocabulary bytes = TinyTokenizer("bart", "5.0.0").read();
  CHECK(bytes.with_characters({U'Ö', U'😀'}).used() == bytes.used());
}

TEST_CASE("each family encodes a word as within a sentence") {
  for (const char* name : {"t5", "flan", "bart", "marian"}) {
    const Vocabulary words = TinyTokenizer(name, "5.0.0").read();
    Tokens ids = words.encode_target("die");
    for (const Token id : words.encode_word("Karte", target_side)) ids.push_back(id);
    CHECK(ids == words.encode_target("die Karte"));
  }
}

TEST_CASE("subword dropout puts no space before an added token that has none") {
  const TinyTokenizer flan("flan", "5.0.0");
  flan.configure("added_tokens_decoder/112", {{"content", "y"}});
  flan.configure("added_tokens_decoder/113", {{"content", "Dz"}});
  const Vocabulary words = flan.read();
  Example example{words.encode("ferry aDz")};
  SubwordDropout(words, 1, {100, 100})(example, Rng(1));
  CHECK(words.decode(example.source) == "ferry aDz");
}
