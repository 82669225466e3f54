// Hugging Face folders, against what transformers computed from the same files.
#include "support/pretrained.hpp"

#include <cstdlib>
#include <functional>
#include <maskattn/pretrained/hub_cache.hpp>

using namespace maskattn;
using support::distance;
using support::logits_of;
using support::read_json;
using support::tiny_model;

namespace {

using Copy = support::TinyCopy;

/// Our text is one line. Whether theirs has spaces at its ends depends on which of their tokenizers wrote it.
void check_text(const std::string& own, std::string theirs) {
  std::ranges::replace_if(
      theirs, [](char c) { return c == '\n' || c == '\r'; }, ' ');
  CHECK((own == theirs || own == detail::trimmed_end(detail::trimmed_start(theirs))));
}

void check_tokenizer(const Vocabulary& vocabulary, const std::string& family) {
  const Json expected = read_json(tiny_model(family) / "expected.json");
  for (const Json& each : expected.at("texts")) {
    const std::string text = each.at("text");
    INFO(family, ": ", text);
    CHECK((vocabulary.encode(text) == each.at("source").get<Tokens>()));
    CHECK((vocabulary.encode_target(text) == each.at("target").get<Tokens>()));
    check_text(vocabulary.decode(each.at("target").get<Tokens>()), each.at("decoded"));
  }
}

}  // namespace

TEST_CASE("each family's tokenizer gives the ids and the text of transformers") {
  for (const std::string family : support::families)
    check_tokenizer(Translator<>::load(tiny_model(family)).vocabulary, family);
}

TEST_CASE("a tokenizer's files may have any line ends, or come as tokenizer.json") {
  const Copy bart("bart");
  const std::string merges = support::read_file(bart / "merges.txt");
  for (const char* line_end : {"\r\n", "\r"}) {
    support::write_file(bart / "merges.txt", "\xEF\xBB\xBF" + detail::replace_all(merges, "\n", line_end));
    check_tokenizer(bart.load().vocabulary, "bart");
  }

  Json whole{{"model", {{"vocab", read_json(bart / "vocab.json")}}}, {"added_tokens", Json::array()}};
  std::istringstream lines(merges.substr(merges.find('\n') + 1));
  for (std::string left, right; lines >> left >> right;) whole["model"]["merges"].push_back({left, right});
  support::write_file(bart / "tokenizer.json", whole.dump());
  std::filesystem::remove(bart / "merges.txt");
  check_tokenizer(bart.load().vocabulary, "bart");

  const Copy flan("flan");
  const Tokens spaced = flan.load().vocabulary.encode("x x");
  flan.edit("tokenizer.json", [](Json& json) { json["pre_tokenizer"]["prepend_scheme"] = "never"; });
  CHECK((flan.load().vocabulary.encode("x x") == Tokens(spaced.begin() + 1, spaced.end())));
}

TEST_CASE("each family gives the logits of transformers, and keeps them in a folder of ours") {
  for (const std::string family : support::families) {
    CAPTURE(family);
    const Translator<> model = Translator<>::load(tiny_model(family));
    CHECK(distance(logits_of(model), support::expected_logits(family)) < 1e-4);

    const support::TempDir dir;
    model.save(dir.path());
    const Translator<> again = Translator<>::load(dir.path());
    CHECK(distance(logits_of(again), logits_of(model)) == 0);
    CHECK(settings_to_json(again.search).dump() == settings_to_json(model.search).dump());
    check_tokenizer(again.vocabulary, family);
  }
}

TEST_CASE("each generation_config.json gives the outputs and scores of transformers") {
  for (const std::string family : support::families) {
    const Json expected = read_json(tiny_model(family) / "expected.json");
    const Copy copy(family);
    for (const Json& search : expected.at("searches")) {
      INFO(family, " with ", search.at("settings").dump());
      support::write_file(copy / "generation_config.json", search.at("settings").dump());
      const auto found = copy.load().translate(expected.at("sources").get<std::vector<std::string>>());
      for (std::size_t i = 0; const Json& output : search.at("outputs")) {
        const Translation& own = found.at(i++);
        CHECK(Json(own.hypothesis.tokens).dump() == output.at("ids").dump());
        check_text(own.text, output.at("text"));
        if (output.contains("score")) CHECK(std::abs(own.hypothesis.score - output["score"].get<double>()) < 1e-4);
      }
    }
  }
}

TEST_CASE("the score of a pair leaves out a first token that the search forces") {
  const Translator<> bart = Translator<>::load(tiny_model("bart"));
  const auto pairs = bart.examples(support::known_pair());
  const PairScore plain = score_pairs(bart.model, pairs).front();
  const PairScore forced = score_pairs(bart.model, pairs, {.first_token = pairs[0].target.front()}).front();
  CHECK(plain.tokens.front() < 0);
  CHECK(forced.tokens.front() == 0);
  CHECK(forced.log_probability == doctest::Approx(plain.log_probability - plain.tokens.front()));
}

TEST_CASE("a search that is out of range names the file that gave it") {
  const Copy copy("t5");
  copy.set("length_penalty", 99, "generation_config.json");
  CHECK_ERROR(copy.load(), "generation_config.json: setting length_exponent is 99");
}

TEST_CASE("a named task brings its prefix and search") {
  Translator<> model = Translator<>::load(tiny_model("t5"));
  model.use_task("short");
  CHECK(model.search.beam == 2);
  const double with_task = model.translate(std::vector<std::string>{"ferry"}).front().hypothesis.score;
  model.text.source_prefix.clear();
  CHECK(model.translate(std::vector<std::string>{"The ferry"}).front().hypothesis.score == with_task);
  CHECK_ERROR(model.use_task("long"), "no task 'long'; it has short");
}

TEST_CASE("changing a loaded model's weights leaves its file as it was") {
  const Copy copy("t5");
  const std::string before = support::read_file(copy / "model.safetensors");
  const Translator<> model = copy.load();
  for (const auto& parameter : model.model.parameters()) parameter.assign(0);
  CHECK(std::ranges::all_of(logits_of(model), [](double logit) { return logit == 0; }));
  CHECK((support::read_file(copy / "model.safetensors") == before));
}

TEST_CASE("a hub name is looked up in the Hugging Face cache") {
  const support::TempDir cache;
  const std::filesystem::path entry = cache / "models--someone--tiny";
  std::filesystem::create_directories(entry / "refs");
  std::filesystem::create_directories(entry / "snapshots/c0ffee");
  support::write_file(entry / "refs/main", "c0ffee");
  for (const auto& file : std::filesystem::directory_iterator(tiny_model("flan"))) {
    std::filesystem::create_symlink(file, entry / "snapshots/c0ffee" / file.path().filename());
  }
  setenv("HF_HUB_CACHE", cache.path().c_str(), 1);
  CHECK(distance(logits_of(Translator<>::load("someone/tiny")), logits_of(Translator<>::load(tiny_model("flan")))) ==
        0);
  CHECK_NOTHROW(Translator<>::load("someone/tiny@c0ffee"));
  CHECK_ERROR(Translator<>::load("someone/tiny@v2"), "hf download someone/tiny --revision v2");
  CHECK_ERROR(Translator<>::load("someone/else"), "fetch it with: hf download someone/else");
  unsetenv("HF_HUB_CACHE");
}

TEST_CASE("the path of the Hugging Face cache may hold variables and a tilde") {
  const auto cache_for = [](const char* value) {
    setenv("HF_HUB_CACHE", value, 1);
    return detail::hub_cache().string();
  };
  setenv("MASKATTN_DISK", "/data", 1);
  CHECK(cache_for("$MASKATTN_DISK/a${MASKATTN_DISK}b") == "/data/a/datab");
  CHECK(cache_for("/$MASKATTN_UNSET/${MASKATTN_DISK/$") == "/$MASKATTN_UNSET/${MASKATTN_DISK/$");
  CHECK(cache_for("~") == detail::environment("HOME"));
  CHECK(cache_for("~/a/~") == detail::environment("HOME") + "/a/~");
  unsetenv("MASKATTN_DISK");
  unsetenv("HF_HUB_CACHE");
}

TEST_CASE("a Hugging Face folder that cannot be used says why") {
  const auto check = [](const char* family, const std::function<void(const Copy&)>& damage, const char* message) {
    const Copy copy(family);
    damage(copy);
    CHECK_ERROR(copy.load(), message);
  };
  const auto setting = [](const char* key, const Json& value) { return [=](const Copy& c) { c.set(key, value); }; };
  const auto holding = [](const char* file, const char* bytes) {
    return [=](const Copy& c) { support::write_file(c / file, bytes); };
  };
  const auto lacking = [](const char* file) { return [=](const Copy& c) { std::filesystem::remove(c / file); }; };
  const char* pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n";

  check("t5", setting("model_type", "gemma"), "config.json: the architecture \"gemma\" is not supported");
  check("bart", setting("architectures", {"BartForSequenceClassification"}), "does not turn one text into another");
  check("bart", setting("activation_function", "mish"), "the activation \"mish\" is not supported");
  check("t5", setting("d_model", nullptr), "config.json: has no d_model");
  check("t5", setting("d_ff", 21), "has shape [20, 16], but the model's settings need [21, 16]");
  check("t5", setting("num_layers", 1), "has no place in the model");
  check(
      "t5", [](const Copy& c) { std::filesystem::rename(c / "model.safetensors", c / "pytorch_model.bin"); },
      "only as pytorch_model.bin, a Python pickle");
  check("t5", holding("model.safetensors", pointer), "model.safetensors: a Git LFS pointer");
  check("t5", holding("spiece.model", pointer), "spiece.model: a Git LFS pointer");
  check(
      "marian", [](const Copy& c) { c.drop_tensor("model.decoder.layers.1.fc2.bias"); },
      "has no tensor 'model.decoder.layers.1.fc2.bias'");
  check("flan", lacking("model-00002-of-00003.safetensors"), "model-00002-of-00003.safetensors");
  check("flan", holding("model.safetensors.index.json", R"({"weight_map": {"x": "../x"}})"), "not the name of a file");
  check("flan", lacking("tokenizer.json"), "neither spiece.model nor tokenizer.json");
  check("flan", holding("tokenizer.json", "{}"), "tokenizer.json: is damaged");
  check("marian", holding("vocab.json", R"({"</s>": 0, "<unk>": 1})"), "the tokenizer has 2 pieces and the model 97");
  check("bart", holding("merges.txt", "#version: 0.2\nnot pieces\n"), "merges.txt:2: is not two pieces");
  check("bart", holding("merges.txt", ""), "merges.txt: is cut short");
  check("marian", holding("source.spm", "text"), "source.spm: not a SentencePiece model");
}

TEST_CASE("subword dropout keeps the text of every pretrained vocabulary, and its special tokens") {
  for (const std::string family : support::families) {
    CAPTURE(family);
    const Vocabulary words = Translator<>::load(tiny_model(family)).vocabulary;
    const SubwordDropout dropout(words, 0.7, {100, 100});
    int changed = 0;
    for (Token id = 0; id < words.size(); ++id) {
      const Tokens given{words.size() / 2, id, words.size() / 2};
      Example example{given};
      dropout(example, Rng(id));
      CHECK(words.decode(example.source) == words.decode(given));
      Example alone{{id}};
      dropout(alone, Rng(id));
      CHECK((alone.source.size() == 1 || !words.decode(Tokens{id}).empty()));
      changed += alone.source.size() > 1 ? 1 : 0;
    }
    CHECK(changed > 0);
  }
}
