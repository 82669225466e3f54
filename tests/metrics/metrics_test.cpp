#include <doctest/doctest.h>

#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "maskattn/metrics/bleu.hpp"
#include "maskattn/metrics/bootstrap.hpp"
#include "maskattn/metrics/brackets.hpp"
#include "maskattn/metrics/chrf.hpp"
#include "maskattn/metrics/rouge.hpp"
#include "maskattn/text/lines.hpp"
#include "support/files.hpp"
#include "support/metrics.hpp"

using namespace maskattn;
using doctest::Approx;
using doctest::Contains;

namespace {

using Lines = std::vector<std::string>;

Treebank bank(const Lines& trees) {
  Treebank result;
  for (const std::string& tree : trees) result.trees.push_back(parse_tree(tree));
  return result;
}

BracketMeasure brackets(const std::string& parse, const std::string& gold) {
  return corpus_brackets(bank({parse}), bank({gold})).all;
}

/// 400 segments, of which those from `first` up to `last` are right. The score is their percentage.
SegmentStatistics right_between(int first, int last) {
  std::vector<support::MeanOfLines> segments(400);
  for (int i = 0; i < 400; ++i) segments[i] = {i >= first && i < last ? 100.0 : 0.0, 1};
  return SegmentStatistics(segments);
}

}  // namespace

TEST_CASE("chrF and chrF++ equal sacreBLEU on a worked example") {
  const Lines hypothesis{"the owl sat on a wall"};
  const Lines reference{"the owl slept on a stone wall"};
  CHECK(std::abs(corpus_chrf(hypothesis, {reference}).score - 39.1675) < 5e-5);
  const ChrfScore plus = corpus_chrf(hypothesis, {reference}, {.word_order = 2});
  CHECK(std::abs(plus.score - 42.9445) < 5e-5);
  CHECK(detail::concat(plus) == "chrF2++|nrefs:1|case:mixed|eff:yes|nc:6|nw:2|space:no|version:maskattn = 42.94");
}

TEST_CASE("chrF counts characters, and only the orders that both sides have") {
  CHECK(corpus_chrf({"ä\u00A0ö"}, {{"äö"}}).score == 100);
  CHECK(corpus_chrf({"ä"}, {{"ö"}}).score == 0);  // Their first bytes are equal.
  CHECK(corpus_chrf({""}, {{""}}).score == 0);
  // Unigrams have precision 3/4. The first line's bigram is not counted, so bigrams have precision 1.
  CHECK(corpus_chrf({"ab", "cd"}, {{"a", "cd"}}).score == Approx(100 * 5 * 0.875 / (4 * 0.875 + 1)));
}

TEST_CASE("chrF++ splits one punctuation mark off a word") {
  CHECK(detail::chrf_words("(owl) (hunts so.. .") ==
        std::vector<std::string_view>{"(owl", ")", "(", "hunts", "so.", ".", "."});
}

TEST_CASE("chrF takes the best reference of each line") {
  const ChrfScore chrf = corpus_chrf({"owl", "kite"}, {{"owl", "wren"}, {"crow", "kite"}});
  CHECK(chrf.score == 100);
  CHECK(chrf.signature.starts_with("nrefs:2|"));
}

TEST_CASE("chrF refuses what it cannot score") {
  CHECK_THROWS_WITH_AS(corpus_chrf({"a", "b"}, {{"a"}}), Contains("have 2 lines but reference 1 has 1"), Error);
  CHECK_THROWS_WITH_AS(corpus_chrf({"a"}, {{"a"}}, {.word_order = 3}), Contains("word_order is 3"), Error);
}

TEST_CASE("chrF equals sacreBLEU on WMT17 systems") {
  const auto folder = support::corpus_folder("wmt17");
  if (!folder) return;
  const auto reference = read_lines(*folder / "en-de.ref");
  const auto score = [&](const std::string& system, const std::string& prefix = "") {
    return corpus_chrf(support::wmt17_output(*folder, system, prefix), {reference}).score;
  };
  CHECK(std::abs(score("LIUM-NMT.4900") - 55.9284) < 5e-5);
  CHECK(std::abs(score("online-F.0") - 49.2588) < 5e-5);
  CHECK(std::abs(score("online-A.0", "\uFEFF") - 52.0023) < 5e-5);  // sacreBLEU keeps the file's byte-order mark.
}

TEST_CASE("a bracket matches by label and span, and neither tags nor the root count") {
  // Gold: S 0-4, NP 0-2, VP 2-4, NP 3-4. The parse has S, the second NP, and a VP that starts too early.
  const BracketScore score = corpus_brackets(bank({"(TOP (S (XX the) (VP (XX owls) (XX hunt) (NP (XX mice)))))"}),
                                             bank({"( (S (NP (DT the) (NNS owls)) (VP (VBP hunt) (NP (NNS mice)))))"}));
  CHECK(score.all.f1 == Approx(100 * 4 / 7.0));
  CHECK(score.note.empty());
  CHECK(detail::concat(score) ==
        "F1|params:collins|punct:gold|mismatch:wrong|version:maskattn = 57.14 (P = 66.67 R = 50.00 exact = 0.00 n = 1) "
        "up to 40 words = 57.14 (P = 66.67 R = 50.00 exact = 0.00 n = 1)");
}

TEST_CASE("brackets ignore function tags, traces and PRT against ADVP") {
  CHECK(brackets("(S (NP (N owls)) (VP (V fly) (ADVP (R off))))",
                 "(ROOT (S=2 (NP-SBJ-1 (N owls)) (VP (V fly) (PRT (R off)) (S (NP (-NONE- *-1))))))")
            .exact_match == 100);
}

TEST_CASE("the gold tags decide what is punctuation") {
  const std::string gold = "(S (NP (N owls) (POS ')) (VP (V fly)) (. .))";
  CHECK(brackets("(S (NP (XX owls) (XX ')) (VP (XX fly) (X (XX .))))", gold).exact_match == 100);
  CHECK(brackets("(S (NP (N owls)) ('' ') (VP (V fly)) (. .))", gold).recall == Approx(100 * 2 / 3.0));
  CHECK(brackets("(S (NP (N owls) (POS ')) (VP (V fly)))", gold).exact_match == 100);
}

TEST_CASE("a repeated bracket matches as often as both trees have it") {
  const BracketMeasure measure = brackets("(NP (NP (NP (N owls))))", "(NP (NP (N owls)))");
  CHECK(measure.precision == Approx(100 * 2 / 3.0));
  CHECK(measure.recall == 100);
  CHECK(measure.exact_match == 0);
}

TEST_CASE("the length limit of 40 counts punctuation but not traces") {
  std::string words;
  for (int i = 0; i < 40; ++i) words += "(N owl)";
  const BracketScore score = corpus_brackets(bank({"(NP " + words + ")", "(VP " + words + "(. .))"}),
                                             bank({"(NP " + words + "(-NONE- *))", "(NP " + words + "(. .))"}));
  CHECK(score.all.f1 == 50);
  CHECK(score.up_to_40.f1 == 100);
  CHECK(score.up_to_40.sentences == 1);
}

TEST_CASE("a tree with other words counts as wrong, and the note gives its line") {
  Treebank parses = bank({"(NP (N owls))", "(NP (N kites))", ""});
  parses.lines = {1, 5, 9};
  const BracketScore score = corpus_brackets(parses, bank(Lines(3, "(NP (N owls))")));
  CHECK(score.all.precision == 50);
  CHECK(score.all.recall == Approx(100 / 3.0));
  CHECK(score.all.exact_match == Approx(100 / 3.0));
  CHECK(score.mismatched == 2);
  CHECK(score.note == "the words differ from the reference's in lines 5, 9, so every bracket there counts as wrong");
  CHECK_THROWS_WITH_AS(corpus_brackets(parses, bank({"(N owls)"})), Contains("has 3 and the reference has 1"), Error);
  CHECK_THROWS_WITH_AS(corpus_brackets({}, {}), "brackets: no trees to score", Error);
}

TEST_CASE("the bootstrap interval of a proportion is the binomial one") {
  const ConfidenceInterval interval = confidence_interval(right_between(0, 200));
  CHECK(interval.score == 50);
  // The standard error is 50 / sqrt(400). With 1,000 resamples the margin has one of about 0.15.
  CHECK(std::abs(interval.margin() - 1.96 * 2.5) < 0.45);
  CHECK(confidence_interval(right_between(0, 200)).low == interval.low);
  const auto draws = [](std::uint64_t seed) { return detail::resampled_scores(right_between(0, 200), {20, seed}); };
  CHECK(draws(1) != draws(2));
}

TEST_CASE("the paired test sees a small steady gain, but not one that is lost in noise") {
  const SystemComparison steady = paired_bootstrap(right_between(0, 200), right_between(0, 216));
  CHECK(steady.difference() == -4);
  CHECK(steady.system.high > steady.baseline.low);
  CHECK(steady.significant());
  const SystemComparison noisy = paired_bootstrap(right_between(200, 400), right_between(0, 208));
  CHECK(noisy.difference() == -2);
  CHECK_FALSE(noisy.significant());
  CHECK(paired_bootstrap(right_between(0, 400), right_between(0, 0)).p_value == 1 / 1001.0);
}

TEST_CASE("a system compared with its own copy is not significant under any metric") {
  const Lines system{"the owl sat on a wall", "rain fell on the town", "a red kite flew by"};
  const Lines reference{"the owl slept on a wall", "rain fell on the town today", "a kite flew by"};
  const auto check = [](const SegmentStatistics& statistics, double score) {
    const SystemComparison test = paired_bootstrap(statistics, statistics);
    CHECK(test.system.score == score);
    CHECK(test.system.low < test.system.high);
    CHECK(test.p_value == 1);
  };
  const BleuScore bleu = corpus_bleu(system, {reference});
  check(bleu.statistics, bleu.score);
  const ChrfScore chrf = corpus_chrf(system, {reference});
  check(chrf.statistics, chrf.score);
  const RougeScore rouge = corpus_rouge(system, {reference});
  check(rouge.rouge_2.statistics, rouge.rouge_2.f1);
  const BracketScore trees = corpus_brackets(bank({"(NP (N a))", "(VP (N a))"}), bank(Lines(2, "(NP (N a))")));
  check(trees.statistics, trees.all.f1);
}

TEST_CASE("the bootstrap refuses what it cannot resample") {
  const SegmentStatistics one = corpus_chrf({"a"}, {{"a"}}).statistics;
  CHECK_THROWS_WITH_AS(confidence_interval(one), Contains("at least 2 lines"), Error);
  CHECK_THROWS_WITH_AS(paired_bootstrap(right_between(0, 1), one), Contains("400 lines but the baseline has 1"), Error);
  CHECK_THROWS_WITH_AS(confidence_interval(right_between(0, 1), {.resamples = 0}), Contains("resamples is 0"), Error);
}
