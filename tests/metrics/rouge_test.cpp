#include "maskattn/metrics/rouge.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "maskattn/core/random.hpp"
#include "maskattn/text/lines.hpp"
#include "support/files.hpp"

using namespace maskattn;
using doctest::Approx;
using doctest::Contains;

namespace {

using Words = std::vector<std::string>;

RougeScore rouge(const std::string& hypothesis, const std::string& reference, RougeOptions options = {}) {
  return corpus_rouge({hypothesis}, {{reference}}, options);
}

std::string stems(std::string_view text) {
  std::string joined;
  for (const auto word : detail::split_words(text))
    joined += (joined.empty() ? "" : " ") + porter_stem(std::string(word));
  return joined;
}

/// The whole table, and rouge-score's way back through it.
std::vector<std::size_t> plain_subsequence(const std::u32string& reference, const std::u32string& hypothesis) {
  std::vector table(reference.size() + 1, std::vector<int>(hypothesis.size() + 1));
  for (std::size_t i = 0; i < reference.size(); ++i) {
    for (std::size_t j = 0; j < hypothesis.size(); ++j) {
      table[i + 1][j + 1] =
          reference[i] == hypothesis[j] ? table[i][j] + 1 : std::max(table[i][j + 1], table[i + 1][j]);
    }
  }
  std::vector<std::size_t> positions;
  for (std::size_t i = reference.size(), j = hypothesis.size(); i > 0 && j > 0;) {
    const bool match = reference[i - 1] == hypothesis[j - 1];
    const bool left = table[i][j - 1] > table[i - 1][j];
    if (match) positions.push_back(i - 1);
    if (match || left) --j;
    if (match || !left) --i;
  }
  return positions;
}

void check_scores(const RougeScore& score, double one, double two, double longest) {
  CHECK(std::abs(score.rouge_1.f1 - one) < 5e-4);
  CHECK(std::abs(score.rouge_2.f1 - two) < 5e-4);
  CHECK(std::abs(score.rouge_l.f1 - longest) < 5e-4);
}

}  // namespace

TEST_CASE("the stemmer is NLTK's variant of Porter's") {
  CHECK(stems("dying skies news dies days tied by") == "die sky news die day tie by");
  CHECK(stems("caresses ponies feed agreed sing hopping hoping falling sized used happy") ==
        "caress poni feed agre sing hop hope fall size use happi");
  CHECK(stems("relational conditionally hopefully geology generalizations adoption opinion controlling") ==
        "relat condit hope geolog gener adopt opinion control");
}

TEST_CASE("ROUGE finds words as rouge-score does, or in any script") {
  CHECK(detail::ascii_words("Größe café U.S. 3.5 it's") == Words{"gr", "e", "caf", "u", "s", "3", "5", "it", "s"});
  CHECK(detail::ascii_words("İzmir 3\u212A") == Words{"i", "zmir", "3k"});
  CHECK(detail::unicode_words("Größe CAFE\u0301 it’s 3.5") == Words{"grösse", "café", "it", "s", "3", "5"});
  CHECK(detail::unicode_words("हिन्दी, a猫がb") == Words{"हिन्दी", "a", "猫", "が", "b"});
  CHECK(detail::unicode_words("แมวกินปลา") == Words{"แมว", "กิน", "ปลา"});
}

TEST_CASE("ROUGE-N clips counts, and ROUGE-L keeps order") {
  const RougeScore score = rouge("the owl the owl sat", "sat the owl on");
  CHECK(score.rouge_1.precision == Approx(60));
  CHECK(score.rouge_1.recall == Approx(75));
  CHECK(detail::concat(score) ==
        "ROUGE|nrefs:1|tok:unicode|stem:no|split:auto|version:maskattn "
        "R-1 = 66.67 R-2 = 28.57 R-L = 44.44 R-Lsum = 44.44");
}

TEST_CASE("ROUGE is a mean over summaries, and an empty one scores 0") {
  check_scores(corpus_rouge({"owls hunt mice at night", "", "rain", ""}, {{"owls hunt mice at night", "a", "", ""}}),
               25, 25, 25);
}

TEST_CASE("ROUGE stems only on request, and only words of 4 letters or more") {
  CHECK(rouge("owls hunting", "owl hunts").rouge_1.f1 == 0);
  CHECK(rouge("owls hunting", "owl hunts", {.stem = true}).rouge_2.f1 == 100);
  CHECK(rouge("its", "it", {.stem = true}).rouge_1.f1 == 0);
}

TEST_CASE("ROUGE-Lsum ignores the order of sentences") {
  const RougeScore score = rouge("owls hunt mice\nrain fell today", "rain fell today\nowls hunt mice");
  CHECK(score.rouge_l.f1 == 50);
  CHECK(score.rouge_lsum.f1 == 100);
  CHECK(rouge("a b. c d", "c d .a b", rouge_score_options).rouge_lsum.f1 == 50);
  CHECK(rouge("a b. c d", "c d .a b", {.split_sentences = true}).rouge_lsum.f1 == 100);
  CHECK(rouge("3.5", "5.3", {.split_sentences = true}).rouge_lsum.f1 == 50);
}

TEST_CASE("ROUGE-Lsum finds the sentences of a summary that has no newlines") {
  CHECK(rouge("Rain fell today. Owls hunt mice.", "Owls hunt mice. Rain fell today.").rouge_lsum.f1 == 100);
  CHECK(rouge("rain fell . owls hunt .", "owls hunt .rain fell .").rouge_lsum.f1 == 100);
  CHECK(rouge("下雨了。猫在睡。", "猫在睡。下雨了。").rouge_lsum.f1 == 100);
  CHECK(rouge("A b. C d\nE", "C d. A b\nE").rouge_lsum.f1 == Approx(60));
}

TEST_CASE("the union of subsequences equals that over all pairs of sentences") {
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    const Rng rng(seed);
    std::vector<std::u32string> sentences(7);
    for (std::size_t i = 0; i < 40; ++i)
      sentences[rng.bits(2 * i) % 7] += static_cast<char32_t>(rng.bits(2 * i + 1) % 9);
    const std::vector hypothesis(sentences.begin() + 3, sentences.end());
    detail::SubsequenceUnion subsequences(hypothesis);
    for (const std::u32string& reference : std::span(sentences).first(3)) {
      std::set<std::size_t> covered;
      for (const std::u32string& sentence : hypothesis) {
        for (const std::size_t position : plain_subsequence(reference, sentence)) covered.insert(position);
      }
      std::u32string expected;
      for (const std::size_t position : covered) expected += reference[position];
      CHECK((subsequences.covered_words(reference) == expected));
    }
  }
}

TEST_CASE("ROUGE-Lsum unites subsequences, and uses each word once") {
  CHECK(rouge("a b f g h\na c h i e", "a b c d e").rouge_lsum.recall == Approx(80));
  CHECK(rouge("a b", "a b\na b").rouge_lsum.recall == 50);
  // Of the two subsequences of "b a" and "a b", rouge-score takes "a", which the second sentence covers anyway.
  CHECK(rouge("b a\na", "a b").rouge_lsum.recall == 50);
}

TEST_CASE("each ROUGE measure takes its own best reference") {
  const RougeScore score = corpus_rouge({"a b c d"}, {{"d c b a"}, {"a b c x"}});
  check_scores(score, 100, 100 * 2 / 3.0, 75);
  CHECK(score.signature.starts_with("nrefs:2|"));
}

TEST_CASE("ROUGE keeps every letter, and says so if it is told to drop some") {
  const RougeScore dropped = corpus_rouge({"“owl”", "сова спит"}, {{"owl", "сова спит"}}, rouge_score_options);
  CHECK(dropped.rouge_1.f1 == 50);
  CHECK(dropped.note.find("drops the letters outside a-z in line 2 ") != std::string::npos);
  CHECK_FALSE(rouge("cafe", "café", rouge_score_options).note.empty());
  CHECK(rouge("Die Büren mägen Öpfel", "Die Bären mögen Äpfel").rouge_1.f1 == 25);
  const RougeScore kept = rouge("Сова спит", "сова спит", {.stem = true});
  check_scores(kept, 100, 100, 100);
  CHECK(kept.note.empty());
}

TEST_CASE("ROUGE refuses what it cannot score") {
  CHECK_THROWS_WITH_AS(corpus_rouge({"a", "b"}, {{"a"}}), Contains("have 2 lines but reference 1 has 1"), Error);
  CHECK_THROWS_WITH_AS(rouge("m\xE4use", "a"), Contains("rouge: line 1: not UTF-8"), Error);
}

TEST_CASE("the subsequence equals that of the plain table, across bands of 64 rows") {
  const auto text = [](Rng rng, std::size_t size, std::size_t alphabet) {
    std::u32string symbols;
    for (std::size_t i = 0; i < size; ++i) symbols += static_cast<char32_t>(rng.bits(i) % alphabet);
    return symbols;
  };
  detail::SubsequenceTable table;
  for (const std::size_t alphabet : {1, 3, 300}) {
    for (const std::size_t rows : {0, 1, 63, 64, 65, 128, 250}) {
      for (const std::size_t columns : {0, 5, 64, 190}) {
        const auto reference = text(Rng(rows), rows, alphabet);
        const auto hypothesis = text(Rng(columns).fold(1), columns, alphabet);
        const auto expected = plain_subsequence(reference, hypothesis);
        CHECK(table.longest(reference, hypothesis) == expected);
        CHECK(table.length(reference, hypothesis) == std::ssize(expected));
      }
    }
  }
}

TEST_CASE("ROUGE equals rouge-score on CNN/DailyMail summaries") {
  const auto folder = support::corpus_folder("cnndm100");
  if (!folder) return;
  const auto system = read_lines(*folder / "pointer-generator");
  const auto reference = read_lines(*folder / "references");
  check_scores(corpus_rouge(system, {reference}, rouge_score_options), 38.016, 15.941, 26.201);
  check_scores(corpus_rouge(system, {reference}, {.stem = true, .unicode = false}), 39.264, 16.271, 26.663);
}

TEST_CASE("ROUGE equals rouge-score on Reuters headlines") {
  const auto folder = support::corpus_folder("reuters-headlines");
  if (!folder) return;
  auto leads = read_lines(*folder / "test.src");
  for (std::string& lead : leads) {
    if (const auto words = detail::split_words(lead); words.size() > 12) lead.resize(words[12].data() - lead.data());
  }
  check_scores(corpus_rouge(leads, {read_lines(*folder / "test.tgt")}, {.stem = true}), 33.203, 12.689, 31.033);
}
