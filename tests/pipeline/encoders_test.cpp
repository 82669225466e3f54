// Pretrained encoders: their outputs against those of transformers, long texts, and folders that cannot be followed.
#include "support/encoders.hpp"

#include <maskattn/corpus/windows.hpp>
#include <thread>

#include "support/threads.hpp"

using namespace maskattn;
using support::distance;
using support::joined;
using support::logits_in;
using support::recorded;
using support::Rows;
using support::some_outputs;
using support::Texts;
using support::tiny_model;
using support::TinyCopy;

namespace {

std::string repeated_text(const std::string& text, int times) {
  std::string all = text;
  for (int i = 1; i < times; ++i) all += ' ' + text;
  return all;
}

}  // namespace

TEST_CASE("each encoder gives the embeddings or the logits of transformers") {
  for (const std::string name : support::tiny_encoders) {
    CAPTURE(name);
    const AnyModel model = load_model(tiny_model(name));
    const Objective objective = model.objective();
    Rows expected;
    if (objective == Objective::tagger) {
      for (const Rows& text : recorded<std::vector<Rows>>(name, "token_logits")) expected.push_back(joined(text));
    } else {
      expected = recorded<Rows>(name, objective == Objective::embedder ? "embeddings" : "logits");
    }
    CHECK(distance(joined(support::outputs_of(model, recorded<Texts>(name, "texts"))), joined(expected)) < 1e-5);
    if (objective != Objective::classifier) continue;
    std::vector<TextPair> pairs;
    for (const Texts& pair : recorded<std::vector<Texts>>(name, "pairs")) pairs.push_back({pair[0], pair[1]});
    CHECK(distance(joined(logits_in(model.classify(pairs))), joined(recorded<Rows>(name, "pair_logits"))) < 1e-5);
  }
}

TEST_CASE("RoBERTa's positions pass over a padding token that a text spells out") {
  const std::vector<EncoderText> texts{{{0, 7, 1, 8, 2}}, {{0, 2}}};
  CHECK(std::ranges::equal(EncoderBatch(texts).positions_after(1), Tokens{2, 3, 1, 4, 5, 2, 3}));
  // So only the order of the other tokens counts.
  const AnyModel model = load_model(tiny_model("roberta"));
  CHECK(distance(model.classify("Good<pad> night").logits, model.classify("Good night<pad>").logits) < 1e-5);
  CHECK(distance(model.classify("Good<mask> night").logits, model.classify("Good night<mask>").logits) > 1e-4);
}

TEST_CASE("a named prompt goes before each text") {
  const AnyModel model = load_model(tiny_model("bert"));
  const Rows found = model.embed(recorded<Texts>("bert", "texts"), "query");
  CHECK(distance(joined(found), joined(recorded<Rows>("bert", "query_embeddings"))) < 1e-5);
  CHECK_ERROR(model.embed("text", "title"), "no task 'title'; it has passage, query");
}

TEST_CASE("a tagger's spans are those of transformers' pipeline") {
  const AnyModel model = load_model(tiny_model("bert-ner"));
  const auto texts = recorded<Texts>("bert-ner", "texts");
  const auto expected = recorded<Json>("bert-ner", "spans");
  for (std::size_t i = 0; i < texts.size(); ++i) {
    const std::vector<LabelledSpan> spans = model.tag(texts[i]).spans;
    REQUIRE(spans.size() == expected[i].size());
    for (std::size_t k = 0; k < spans.size(); ++k) {
      CHECK(spans[k].label == expected[i][k]["label"].get<std::string>());
      CHECK(spans[k].text == expected[i][k]["text"].get<std::string>());
      CHECK(spans[k].text == texts[i].substr(spans[k].range.begin, spans[k].range.end - spans[k].range.begin));
      CHECK(std::abs(spans[k].score - expected[i][k]["score"].get<double>()) < 1e-5);
    }
  }
  CHECK(model.tag("").tokens.empty());
}

TEST_CASE("scores are a softmax, a sigmoid or the logits, as the folder says") {
  const auto scored = [](const char* problem) {
    const TinyCopy folder("roberta");
    folder.set("problem_type", problem);
    return load_model(folder.path()).classify("Good night!");
  };
  const Classification one = scored("single_label_classification");
  CHECK(one.scores[0] + one.scores[1] + one.scores[2] == doctest::Approx(1));
  CHECK(one.scores[0] / one.scores[1] == doctest::Approx(std::exp(one.logits[0] - one.logits[1])));
  CHECK(one.score == std::ranges::max(one.scores));
  CHECK(scored("multi_label_classification").scores[1] == doctest::Approx(1 / (1 + std::exp(-one.logits[1]))));
  CHECK(scored("regression").scores[2] == one.logits[2]);
}

TEST_CASE("a text's numbers depend on neither its batch nor the threads, which may share a model") {
  for (const std::string name : {"mpnet", "modernbert", "bert-ner"}) {
    CAPTURE(name);
    const AnyModel model = load_model(tiny_model(name));
    Texts texts;
    for (int i = 1; i <= 12; ++i) texts.push_back(repeated_text("Snow on the roof.", i));
    const Rows together = support::on_threads(3, [&] { return support::outputs_of(model, texts); });
    Rows apart(texts.size());
    std::vector<std::thread> threads;
    threads.reserve(texts.size());
    for (std::size_t i = 0; i < texts.size(); ++i) {
      threads.emplace_back([&, i] { apart[i] = support::outputs_of(model, {texts[i]}).front(); });
    }
    for (std::thread& thread : threads) thread.join();
    CHECK(together == apart);
  }
}

TEST_CASE("a long text is read to its end, unless it is to be truncated") {
  const std::string start = repeated_text("Snow covers the roof.", 9);
  for (const std::string name : {"bert", "modernbert"}) {
    CAPTURE(name);
    AnyModel model = load_model(tiny_model(name));
    const Texts texts{start + " night", start + " flood"};
    const Rows whole = support::outputs_of(model, texts);
    CHECK(distance(whole[0], whole[1]) > 1e-4);
    model.text.truncate = true;
    const Rows cut = support::outputs_of(model, texts);
    CHECK(cut[0] == cut[1]);
  }
}

TEST_CASE("windows count by their tokens, and an embedding keeps its unit length") {
  AnyModel model = load_model(tiny_model("bert"));
  const std::string first = "the the the the the";
  const std::string second = "a a a a a a";
  REQUIRE(model.vocabulary.encode(first + ' ' + second).size() == 11);
  model.text.window = 8;
  const Rows parts = model.embed({first, second});
  std::vector<double> expected(parts[0].size());
  for (std::size_t k = 0; k < expected.size(); ++k) expected[k] = 5.0 * parts[0][k] + 6.0 * parts[1][k];
  const double length = std::sqrt(std::inner_product(expected.begin(), expected.end(), expected.begin(), 0.0));
  for (double& x : expected) x /= length;
  CHECK(distance(model.embed(first + ' ' + second), expected) < 1e-6);
}

TEST_CASE("a long passage scores as its best window, and a long text's tokens are all tagged") {
  AnyModel ranker = load_model(tiny_model("bert-rerank"));
  ranker.text.window = 8;
  const auto found = ranker.classify("the", {"the the the the", "a a a a", "the the the the a a a a"});
  CHECK(found[2].score == std::max(found[0].score, found[1].score));

  const AnyModel tagger = load_model(tiny_model("bert-ner"));
  const std::string text = repeated_text("Snow covers the roof.", 30);
  std::string read;
  for (const LabelledSpan& token : tagger.tag(text).tokens) read += token.text;
  CHECK(read == detail::replace_all(text, " ", ""));
}

TEST_CASE("windows fit their room, and cover every token once") {
  for (Index room = 2; room <= 17; ++room) {
    for (Index a = 0; a <= 40; ++a) {
      Index done = 0;
      for (const auto& [read, own] : detail::overlapping_windows(a, room)) {
        REQUIRE((own.begin == done && read.size() <= room && read.begin >= 0 && read.end <= a));
        REQUIRE(own.begin - read.begin >= std::min(room / 8, own.begin));
        REQUIRE(read.end - own.end >= std::min(room / 8, a - own.end));
        done = own.end;
      }
      REQUIRE(done == a);
      for (Index b = 0; b <= 40; ++b) {
        detail::PairWindow last;
        for (const auto& [first, second] : detail::pair_windows(a, b, room)) {
          REQUIRE((first.size() + second.size() <= room && first.begin <= last.first.end &&
                   second.begin <= last.second.end));
          last = {first, second};
        }
        REQUIRE((last.first.end == a && last.second.end == b));
        const auto [first, second] = detail::truncated_pair(a, b, room);
        REQUIRE(first.size() + second.size() == std::min(room, a + b));
      }
    }
  }
}

TEST_CASE("a key that cannot be followed is refused by name") {
  const auto refused = [](const char* name, const char* key, const Json& value, const char* file = "config.json") {
    const TinyCopy folder(name);
    folder.set(key, value, file);
    return support::error_of([&] { load_model(folder.path()); });
  };
  using support::check_holds;
  check_holds(refused("bert", "model_type", "deberta-v2"), "\"deberta-v2\" is not supported");
  check_holds(refused("bert", "position_embedding_type", "relative_key"),
              "position_embedding_type is \"relative_key\"");
  check_holds(refused("bert", "is_decoder", true), "is_decoder is true");
  check_holds(refused("bert", "hidden_act", "mish"), "\"mish\" is not supported");
  check_holds(refused("bert", "hidden_size", "wide"), "hidden_size is \"wide\"");
  check_holds(refused("bert", "num_hidden_layers", 1), "'encoder.layer.1.");
  check_holds(refused("bert", "pooling_mode", "median", "1_Pooling/config.json"), "pooling_mode \"median\"");
  check_holds(refused("bert", "use_residual", true, "2_Dense/config.json"), "use_residual");
  check_holds(refused("bert", "truncate_dim", 4, "config_sentence_transformers.json"), "truncate_dim");
  check_holds(refused("roberta", "architectures", Json::array({"RobertaForQuestionAnswering"})),
              "ForQuestionAnswering");
  check_holds(refused("distilbert", "hidden_size", 32), "hidden_size is another name for dim");
  check_holds(refused("modernbert", "mlp_bias", true), "attention_bias and mlp_bias differ");
  check_holds(refused("modernbert", "layer_types", Texts(4, "sliding_attention")), "layer_types");

  const TinyCopy folder("bert");
  folder.edit("modules.json", [](Json& modules) { modules[2]["type"] = "sentence_transformers.models.LSTM"; });
  CHECK_ERROR(load_model(folder.path()), "the module \"sentence_transformers.models.LSTM\"");
}

TEST_CASE("a norm's tensors may have their early names") {
  const TinyCopy folder("xlm-roberta");
  const std::string norm = "roberta.embeddings.LayerNorm.";
  folder.copy_tensor(norm + "weight", norm + "gamma");
  folder.drop_tensor(norm + "weight");
  CHECK(some_outputs(load_model(folder.path())) == some_outputs(load_model(tiny_model("xlm-roberta"))));
}

TEST_CASE("each kind of model refuses the work of another") {
  const AnyModel embedder = load_model(tiny_model("bert"));
  CHECK_ERROR(embedder.classify("text"), "this is an embedding model, not a classifier of texts");
  CHECK_ERROR(embedder("text"), "writes no text");
  CHECK_ERROR(load_model(tiny_model("t5")).embed("text"), "not an embedding model");
  CHECK_ERROR(load_model(tiny_model("roberta")).tag("text"), "not a classifier of tokens");
}

TEST_CASE("an encoder gives the same bits once it is saved, or exported") {
  for (const std::string name : support::tiny_encoders) {
    CAPTURE(name);
    const support::TempDir folder;
    const AnyModel model = load_model(tiny_model(name));
    model.save(folder / "ours");
    export_model(load_model(folder / "ours"), folder / "theirs");
    for (const char* copy : {"ours", "theirs"}) {
      const AnyModel again = load_model(folder / copy);
      CHECK(some_outputs(again) == some_outputs(model));
      CHECK(again.config() == model.config());
      CHECK(again.tasks == model.tasks);
      CHECK(again.text.window == model.text.window);
    }
  }
}
