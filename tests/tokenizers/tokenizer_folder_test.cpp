// What the other files of a folder change, and a folder's tokenizer as a model's vocabulary.
#include <filesystem>
#include <string>

#include "maskattn/pretrained/tokenizer_files.hpp"
#include "maskattn/tokenizers/vocabulary.hpp"
#include "support/numbers.hpp"
#include "tokenizers/tiny_pipelines.hpp"

using namespace maskattn;
using support::TinyPipeline;

namespace {

Vocabulary vocabulary_in(const support::TempDir& folder, Subwords family, int size) {
  return detail::Access::make<Vocabulary>(detail::TokenizerReader::read(folder.path(), family, size));
}

}  // namespace

TEST_CASE("BERT's class takes its steps from tokenizer_config.json, and its pieces from vocab.txt if need be") {
  const TinyPipeline files("word_piece");
  files.write("tokenizer_config.json", R"({"do_lower_case": false, "model_max_length": 512})");
  CHECK(files.load().ids("The cat") == Tokens{2, 4, 5, 3});
  files.write("config.json", R"({"model_type": "distilbert"})");
  CHECK(files.load().ids("The cat") == Tokens{2, 1, 5, 3});
  CHECK(files.load().special("pad_token") == 0);
  CHECK(!files.load().special("eos_token"));
  CHECK(files.load().max_length() == 512);
  CHECK(load_tokenizer(files / "tokenizer.json").ids("The cat") == Tokens{2, 4, 5, 3});

  std::filesystem::remove(files / "tokenizer.json");
  CHECK_ERROR(files.load(), "has no tokenizer: neither vocab.txt nor tokenizer.json");
  files.write("vocab.txt", "[UNK]\r\n[SEP]\r\n[CLS]\r\nThe\r\n##n\r\n");
  CHECK(files.load().ids("Then cat") == Tokens{2, 3, 4, 0, 1});
  files.write("vocab.txt", "[UNK]\ncaf\xE9\n");
  CHECK_ERROR(files.load(), "vocab.txt: is damaged: byte 9 is not UTF-8");
}

TEST_CASE("Llama's class has its own way with spaces, which Mistral's folders do not get") {
  const TinyPipeline files("byte_fallback");
  files.write("tokenizer_config.json", R"({"tokenizer_class": "LlamaTokenizer", "model_max_length": 1e30})");
  files.write("config.json", R"({"model_type": "llama"})");
  CHECK(files.load().ids(" cat<s>cat") == Tokens{1, 12, 1, 11});
  CHECK(!files.load().max_length());
  files.write("config.json", R"({"model_type": "mistral"})");
  CHECK(files.load().ids(" cat<s>cat") == Tokens{1, 5, 12, 1, 12});
}

TEST_CASE("a chat template comes from its own file, or else from tokenizer_config.json") {
  const TinyPipeline files("byte_level");
  CHECK(!files.load().chat_template());
  files.write("tokenizer_config.json", R"({"chat_template": "one"})");
  CHECK(files.load().chat_template() == "one");
  files.write("tokenizer_config.json",
              R"({"chat_template": [{"name": "default", "template": "two"}, {"name": "tools", "template": "no"}]})");
  CHECK(files.load().chat_template() == "two");
  files.write("chat_template.jinja", "three\r\n");
  CHECK(files.load().chat_template() == "three\n");
}

TEST_CASE("a language model's vocabulary needs no end token and no unknown one, and its files read back") {
  const TinyPipeline files("byte_fallback");
  files.write("tokenizer_config.json", R"({"tokenizer_class": "LlamaTokenizer", "eos_token": "<unk>"})");
  files.write("chat_template.jinja", "{{ messages }}");
  const Vocabulary words = vocabulary_in(files, Subwords::llama, 16);
  CHECK(words.opening() == Tokens{1});
  CHECK(words.unknown() == -1);
  CHECK(words.encode("cat<s>cat") == Tokens{12, 1, 11});
  CHECK(words.with_characters({U'x'}).used() == 13);
  CHECK(words.tokenizer().size() == 13);
  CHECK(words.tokenizer().decode(Tokens{12, 15, 2}) == "cat\n");  // with a spare row

  const support::TempDir ours;
  for (const auto& [name, bytes] : words.files()) support::write_file(ours / name, bytes);
  support::write_file(ours / "config.json", R"({"format_version": 1, "subwords": "llama"})");
  const Vocabulary again = vocabulary_in(ours, Subwords::llama, 16);
  CHECK(again.fingerprint() == words.fingerprint());
  CHECK((again.files() == words.files()));
  for (const Tokenizer& tokenizer : {again.tokenizer(), load_tokenizer(ours.path())}) {
    CHECK(tokenizer.encode(" cat<s>cat é") == words.tokenizer().encode(" cat<s>cat é"));
    CHECK(tokenizer.special("eos_token") == 0);
    CHECK(tokenizer.chat_template() == "{{ messages }}");
  }
}

TEST_CASE("a vocabulary's tokenizer gives no id that the model lacks") {
  const TinyPipeline files("byte_level");
  files.write("tokenizer_config.json", R"({"tokenizer_class": "PreTrainedTokenizerFast", "mask_token": "<mask>"})");
  CHECK(vocabulary_in(files, Subwords::roberta, 18).tokenizer().special("mask_token") == 17);
  const Tokenizer smaller = vocabulary_in(files, Subwords::roberta, 15).tokenizer();
  CHECK(!smaller.special("mask_token"));
  CHECK(!smaller.id("12"));
  CHECK_ERROR(smaller.ids("12"), "has no piece that the model knows");
}
