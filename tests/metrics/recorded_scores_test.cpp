// Compares the metrics with scores recorded from sacreBLEU 2.6.0 and rouge-score 0.1.2. record_scores.py describes the
// two data files, and records the scores again.
#include <doctest/doctest.h>

#include <cmath>
#include <cstddef>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "maskattn/metrics/bleu.hpp"
#include "maskattn/metrics/chrf.hpp"
#include "maskattn/metrics/rouge.hpp"
#include "maskattn/text/lines.hpp"
#include "support/files.hpp"

using namespace maskattn;

namespace {
namespace recorded {

struct Corpus {
  std::vector<std::string> hypotheses;
  std::vector<std::vector<std::string>> references;
};

/// Checks `scores_of(corpus)` against the list called `name` in each record.
void check(const std::string& name, const auto& scores_of) {
  const auto rows = nlohmann::json::parse(support::read_file(support::test_file("metrics/scored_text.json")));
  const auto records = read_lines(support::test_file("metrics/recorded_scores.jsonl"));
  REQUIRE(records.size() == 2 * (rows.size() + 1));
  for (const std::string& line : records) {
    const auto record = nlohmann::json::parse(line);
    const std::size_t first = record.at("first");
    const std::size_t count = record.at("count");
    const std::size_t references = record.at("references");
    Corpus corpus;
    corpus.references.resize(references);
    for (std::size_t row = first; row < first + count; ++row) {
      corpus.hypotheses.push_back(rows.at(row).at(0));
      for (std::size_t r = 0; r < references; ++r) corpus.references[r].push_back(rows.at(row).at(1 + r));
    }
    const std::vector<double> found = scores_of(corpus);
    const std::vector<double> expected = record.at(name);
    REQUIRE(found.size() == expected.size());
    for (std::size_t i = 0; i < found.size(); ++i) {
      INFO(name, "[", i, "] of ", count, " rows from ", first, " with ", references, " references");
      CHECK_MESSAGE(std::abs(found[i] - expected[i]) < 1e-9, found[i], " against ", expected[i]);
    }
  }
}

}  // namespace recorded
}  // namespace

TEST_CASE("BLEU equals the scores recorded from sacreBLEU") {
  using enum BleuTokenizer;
  for (const bool lowercase : {false, true}) {
    for (const BleuTokenizer tokenizer : {v13a, none, zh, character, intl}) {
      const std::string_view name = names(tokenizer).at(static_cast<std::size_t>(tokenizer));
      recorded::check(detail::concat("bleu_", name, lowercase ? "_lc" : ""), [&](const recorded::Corpus& corpus) {
        const BleuScore bleu = corpus_bleu(corpus.hypotheses, corpus.references, {tokenizer, lowercase});
        return std::vector{bleu.score, bleu.brevity_penalty, static_cast<double>(bleu.hypothesis_length),
                           static_cast<double>(bleu.reference_length)};
      });
    }
  }
}

TEST_CASE("chrF, chrF+ and chrF++ equal the scores recorded from sacreBLEU") {
  for (const bool lowercase : {false, true}) {
    recorded::check(lowercase ? "chrf_lc" : "chrf", [&](const recorded::Corpus& corpus) {
      const auto score = [&](int word_order) {
        return corpus_chrf(corpus.hypotheses, corpus.references, {word_order, lowercase}).score;
      };
      return std::vector{score(0), score(1), score(2)};
    });
  }
}

TEST_CASE("ROUGE equals the scores recorded from rouge-score") {
  for (const bool stem : {false, true}) {
    recorded::check(stem ? "rouge_stemmed" : "rouge", [&](const recorded::Corpus& corpus) {
      const RougeScore score = corpus_rouge(corpus.hypotheses, corpus.references,
                                            {.stem = stem, .unicode = false, .split_sentences = false});
      std::vector<double> values;
      for (const RougeMeasure* measure : {&score.rouge_1, &score.rouge_2, &score.rouge_l, &score.rouge_lsum}) {
        values.insert(values.end(), {measure->precision, measure->recall, measure->f1});
      }
      return values;
    });
  }
}
