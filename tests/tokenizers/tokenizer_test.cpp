// Each whole encoding is that of the tokenizers package, which tests/parity/test_tokenizer_pipelines.py compares at
// large.
#include <future>
#include <string>
#include <vector>

#include "support/numbers.hpp"
#include "tokenizers/tiny_pipelines.hpp"

using namespace maskattn;
using support::TinyPipeline;

namespace {

/// Each token as piece@begin-end/word, with a + for the type id 1.
std::string shown(const Tokenizer& tokenizer, const Encoding& encoding) {
  std::string text;
  for (std::size_t i = 0; i < encoding.ids.size(); ++i) {
    text += (i > 0 ? " " : "") + tokenizer.piece(encoding.ids[i]) + std::string(encoding.type_ids.at(i), '+');
    if (encoding.words.at(i) == -1 && encoding.offsets.at(i) == TextRange{}) continue;
    text += detail::concat('@', encoding.offsets.at(i).begin, '-', encoding.offsets[i].end, '/', encoding.words[i]);
  }
  return text;
}

}  // namespace

TEST_CASE("WordPiece gives the ids, offsets and text of BERT's steps") {
  const Tokenizer bert = TinyPipeline("word_piece").load();
  const std::string text = "The Cafés\x01 sat,日$ cax";
  CHECK(
      shown(bert, bert.encode(text)) ==
      "[CLS] the@0-3/0 ca@4-6/1 ##fe@6-9/1 ##s@9-10/1 sat@12-15/2 ,@15-16/3 日@16-19/4 $@19-20/5 [UNK]@21-24/6 [SEP]");
  CHECK(bert.ids(text) == Tokens{2, 4, 11, 12, 6, 7, 8, 10, 15, 1, 3});
  CHECK(bert.decode(bert.ids(text)) == "the cafes sat, 日 $");
  CHECK(bert.decode(bert.ids(text), {.special = true}) == "[CLS] the cafes sat, 日 $ [UNK] [SEP]");
  CHECK(bert.ids("catssssss catsssss") == Tokens{2, 1, 5, 6, 6, 6, 6, 6, 3});
  CHECK(shown(bert, bert.encode("the cat", "sat.")) == "[CLS] the@0-3/0 cat@4-7/1 [SEP] sat+@0-3/0 .+@3-4/1 [SEP]+");
  CHECK(shown(bert, bert.encode("")) == "[CLS] [SEP]");
  CHECK(bert.size() == 16);
  CHECK(bert.id("##fe") == 12);
  CHECK(!bert.id("fe"));
}

TEST_CASE("BPE on bytes gives RoBERTa's ids, and offsets without their spaces") {
  const TinyPipeline files("byte_level");
  const Tokenizer roberta = files.load();
  const std::string text = "cats  cat e\u0301\n12 <mask>";
  CHECK(shown(roberta, roberta.encode(text)) ==
        "<s> cat@0-3/0 s@3-4/0 Ġ@5-5/1 Ġcat@6-9/2 Ġ@10-10/3 Ã@10-11/3 ©@10-11/3 Ċ@13-14/4 12@14-16/5 <mask>@17-23/6 "
        "</s>");
  CHECK(roberta.decode(roberta.ids(text)) == "cats  cat é\n12");
  CHECK(roberta.decode(Tokens{8, 4}) == "\uFFFDa");
  CHECK(shown(roberta, roberta.encode("cat", " cat")) == "<s> cat@0-3/0 </s> </s> Ġcat@1-4/0 </s>");

  for (int time = 0; time < 2; ++time) CHECK(roberta.ids("sat") == Tokens{0, 7, 12, 1});  // No merge makes "sat".
  files.set("model/ignore_merges", "true");
  CHECK(files.load().ids("sat") == Tokens{0, 16, 1});
}

TEST_CASE("BPE falls back on bytes, and fuses what is still unknown") {
  const Tokenizer llama = TinyPipeline("byte_fallback").load();
  const std::string text = "cat é\nxyz<s>cats";
  CHECK(
      shown(llama, llama.encode(text)) ==
      "<s> ▁cat@0-3/0 ▁@3-4/0 <0xC3>@4-6/0 <0xA9>@4-6/0 <0x0A>@6-7/0 <unk>@7-10/0 <s>@10-13/1 ▁cat@13-16/2 s@16-17/2");
  CHECK(llama.decode(llama.ids(text)) == "cat é\n cats");
  CHECK(llama.decode(Tokens{3, 2, 6}) == "\uFFFD\uFFFDa");
  CHECK(shown(llama, llama.encode("cat", "a")) == "<s> ▁cat@0-3/0 <s>+ ▁+@0-1/0 a+@0-1/0");
}

TEST_CASE("Unigram takes the likeliest pieces, with offsets through NFKC") {
  const TinyPipeline files("unigram");
  const Tokenizer unigram = files.load();
  const std::string text = "Cats cat ﬁ日本 \n";
  CHECK(shown(unigram, unigram.encode(text)) ==
        "▁ca@0-2/0 ts@2-4/0 ▁cat@4-8/1 ▁@8-9/2 f@9-12/2 i@9-12/2 <unk>@12-18/2 ▁@18-19/3 <0x0A>@19-20/3");
  CHECK(unigram.decode(unigram.ids(text)) == "cats cat fi \n");
  CHECK(shown(unigram, unigram.encode("cat", "cats")) == "▁cat@0-3/0 ▁ca+@0-2/0 ts+@2-4/0");
  files.set("model/unk_id", "null");
  CHECK(files.load().ids("cat") == Tokens{2});
  CHECK_ERROR(files.load().ids("dog"), "the tokenizer has no unknown token");
}

TEST_CASE("offsets count the caller's bytes, even those that are not UTF-8") {
  const Tokenizer unigram = TinyPipeline("unigram").load();
  CHECK(shown(unigram, unigram.encode("\xFF\xE6\x97 cat")) == "▁@0-1/0 <unk>@0-3/0 ▁cat@3-7/1");
}

TEST_CASE("BERT's steps take no notice of a mark that is newer than their tables, and take any heap of marks") {
  const Tokenizer bert = TinyPipeline("word_piece").load();
  CHECK(bert.pieces("cat\u1DF5").ids == Tokens{5});
  CHECK(bert.pieces("cat\u1DF6").ids == Tokens{1});
  std::string heap = "cat";
  for (int i = 0; i < 2000; ++i) heap += "\u0301\u0323";
  CHECK(shown(bert, bert.pieces(heap + "s")) == "cat@0-3/0 ##s@8003-8004/0");
}

TEST_CASE("a special token's spelling stays text where it touches a plain range") {
  const TinyPipeline files("byte_fallback");
  for (const char* normalized : {"false", "true"}) {
    files.set("normalizer", "null");
    files.set("added_tokens/1/normalized", normalized);
    const Tokenizer llama = files.load();
    const std::string text = "<s>a<s>a<s>";
    CHECK(llama.pieces(text).ids == Tokens{1, 6, 1, 6, 1});
    CHECK(llama.pieces(text, {{3, 8}}).ids == Tokens{1, 6, 0, 9, 0, 6, 1});
    CHECK(llama.pieces(text, {{10, 11}, {5, 5}, {0, 1}}).ids == Tokens{0, 9, 0, 6, 1, 6, 0, 9, 0});
    CHECK(llama.pieces(text, {{1, 2}, {0, 8}, {2, 3}}).ids == Tokens{0, 9, 0, 6, 0, 9, 0, 6, 1});
    CHECK_ERROR(llama.pieces(text, {{3, 12}}), "the plain range from 3 to 12 does not lie in the text of 11 bytes");
  }
}

TEST_CASE("a frame goes round pieces, or round ids alone") {
  const Tokenizer bert = TinyPipeline("word_piece").load();
  CHECK(bert.frame({.ids = {4, 5}}) == Encoding{{2, 4, 5, 3}, {0, 0, 0, 0}});
  CHECK(bert.frame({.ids = {4}}, {.ids = {5}}) == Encoding{{2, 4, 3, 5, 3}, {0, 0, 0, 1, 1}});
  Encoding cut = bert.pieces("the cat");
  cut.ids.pop_back();
  CHECK_ERROR(bert.frame(cut), "frame: the encoding has 1 ids but 2 offsets");
  CHECK_ERROR(bert.decode(Tokens{16}), "decode: token id 16 is outside the vocabulary of 16");
  CHECK_ERROR(bert.piece(-1), "piece: token id -1 is outside");
}

TEST_CASE("threads share a tokenizer") {
  const TinyPipeline files("byte_level");
  std::string text;
  for (int i = 0; i < 500; ++i) text += "cats sat 12 cat\n";
  const Tokenizer shared = files.load();
  std::vector<std::future<Encoding>> results(4);
  for (auto& result : results) result = std::async(std::launch::async, [&] { return shared.encode(text); });
  for (auto& result : results) CHECK(result.get() == files.load().encode(text));
}

TEST_CASE("a step that is unknown or damaged is an error that names it and the file") {
  const auto check = [](const char* name, const char* key, const char* value, const std::string& error) {
    const TinyPipeline files(name);
    files.set(key, value);
    std::filesystem::rename(files / "tokenizer.json", files / "mine.json");
    CHECK_ERROR(load_tokenizer(files / "mine.json"), "mine.json: " + error);
  };
  check("word_piece", "normalizer/type", R"("Nmt")", "the normalizer Nmt is not supported");
  check("word_piece", "pre_tokenizer/type", R"("FixedLength")", "the pre_tokenizer FixedLength is not supported");
  check("word_piece", "post_processor/type", R"("Other")", "the post_processor Other is not supported");
  check("word_piece", "decoder/type", R"("BPEDecoder")", "the decoder BPEDecoder is not supported");
  check("word_piece", "model/unk_token", R"("?")", "the vocabulary has no ?");
  check("word_piece", "model/vocab/cat", "900000000", "is damaged: it has the id 900000000 but only 16 pieces");
  check("word_piece", "post_processor/sep/1", "16", "the post_processor adds a token that the model lacks");
  check("byte_level", "model/dropout", "0.1", "the model's dropout is not supported");
  check("byte_level", "model/fuse_unk", "1", "is damaged: fuse_unk cannot be a value of the type number");
  check("byte_level", "model/merges/0", R"("t a")", "a merge needs the piece ta");
  check("byte_fallback", "post_processor/single/1/Sequence/id", R"("B")",
        "a post_processor whose template for a single");
  check("unigram", "pre_tokenizer/replacement", R"("")", "the replacement of Metaspace is empty");
  check("unigram", "model/vocab", "[]", "the vocabulary is empty");
}
