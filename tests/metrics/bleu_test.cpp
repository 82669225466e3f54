#include "maskattn/metrics/bleu.hpp"

#include <doctest/doctest.h>

#include <cmath>
#include <string>
#include <string_view>

#include "maskattn/text/lines.hpp"
#include "support/files.hpp"
#include "support/metrics.hpp"

using namespace maskattn;
using doctest::Contains;

namespace {

std::string tokens(std::string_view line) {
  const std::string spaced = detail::tokenize_13a(line);
  std::string joined;
  for (const std::string_view word : detail::split_words(spaced)) joined.append(joined.empty() ? "" : " ").append(word);
  return joined;
}

}  // namespace

TEST_CASE("13a splits as sacreBLEU does") {
  CHECK(tokens("It's 3.50, not 1,000-odd (e.g. x-ray).") == "It's 3.50 , not 1,000 - odd ( e . g . x-ray ) .");
  CHECK(tokens("&amp;lt; &amp;quot; &gt;") == "< & quot ; >");
  CHECK(tokens("a<skipped>b co-\nop x\ny-\n") == "ab coop x y-");
  CHECK(tokens("a..1 ä.ö „so“") == "a . .1 ä . ö „so“");
  CHECK(tokens("a\u00A0b\u2028c\x1Fg\u200Bh") == "a b c g\u200Bh");
  CHECK(tokens(" \t").empty());
}

TEST_CASE("BLEU smooths the orders without a match") {
  const BleuScore bleu = corpus_bleu({"the owl sat on a wall"}, {{"the owl slept on a stone wall"}});
  CHECK(std::abs(bleu.score - 20.548) < 5e-4);
  CHECK(std::abs(bleu.brevity_penalty - 0.846482) < 5e-7);
  CHECK(bleu.note.empty());
  CHECK(detail::concat(bleu) ==
        "BLEU|nrefs:1|case:mixed|eff:no|tok:13a|smooth:exp|version:maskattn = 20.55 83.3/40.0/12.5/8.3 "
        "(BP = 0.846 ratio = 0.857 hyp_len = 6 ref_len = 7)");
}

TEST_CASE("BLEU clips at the best single reference and takes the closest length") {
  const BleuScore bleu = corpus_bleu({"a a a a"}, {{"a a b c d"}, {"a b c"}});
  CHECK(bleu.precisions[0] == 50);
  CHECK(bleu.reference_length == 3);
  CHECK(bleu.signature.starts_with("nrefs:2|"));
}

TEST_CASE("BLEU without a tokenizer leaves punctuation attached") {
  CHECK(corpus_bleu({"owls hunt at night."}, {{"owls hunt at night ."}}).score == 100);
  const BleuScore bleu =
      corpus_bleu({"owls hunt at night."}, {{"owls hunt at night ."}}, {.tokenize = BleuTokenizer::none});
  CHECK(bleu.precisions[0] == 75);
  CHECK(bleu.signature.find("|tok:none|") != std::string::npos);
}

TEST_CASE("BLEU chooses its tokenizer by the script of the references") {
  const BleuScore chinese = corpus_bleu(
      {"渡轮每天早晨七点从港口出发。", "请提前十分钟到达,并带好车票。", "自行车可以免费上船,狗必须拴绳。"},
      {{"渡轮每天早上七点从港口出发。", "请提前十分钟到达，并带好车票。", "自行车可以免费上船，狗必须牵绳。"}});
  CHECK(std::abs(chinese.score - 73.88) < 5e-3);
  CHECK(chinese.signature.find("|tok:zh|") != std::string::npos);

  const auto choice = [](const std::vector<std::string>& lines) { return detail::tokenizer_for({lines}); };
  CHECK(choice({"请在 Windows 上安装 Python 3。"}) == BleuTokenizer::zh);
  CHECK(choice({"Owls hunt at night.", "Rain fell.", "今天下雨了。"}) == BleuTokenizer::zh);
  CHECK(choice({"猫が窓のそばで寝ている。"}) == BleuTokenizer::character);
  CHECK(choice({"แมวนอนอยู่ข้างหน้าต่าง"}) == BleuTokenizer::character);
  CHECK(choice({"고양이가 창가에서 자고 있다."}) == BleuTokenizer::v13a);
  CHECK(choice({"She flew to 北京 last year."}) == BleuTokenizer::v13a);
  CHECK(choice({"", "12"}) == BleuTokenizer::v13a);
}

TEST_CASE("BLEU notes text that looks tokenised") {
  const auto note = [](const std::string& ours, const std::string& theirs, BleuOptions options = {}) {
    return corpus_bleu({"owls hunt mice at night" + ours}, {{"owls hunt mice at night" + theirs}}, options).note;
  };
  CHECK(note(" .", ".").starts_with("the output looks tokenised"));
  CHECK(note(".", " .", {.tokenize = BleuTokenizer::none}).starts_with("the references look tokenised"));
  CHECK(note(" .", " .").starts_with("the output and its references"));
  CHECK(note(" .", " .", {.tokenize = BleuTokenizer::none}).empty());
  CHECK(note(".", ".").empty());
}

TEST_CASE("a BLEU of 0 says why") {
  const auto note = [](const std::string& hypothesis, const std::string& reference) {
    const BleuScore bleu = corpus_bleu({hypothesis}, {{reference}});
    CHECK(bleu.score == 0);
    return bleu.note;
  };
  CHECK(note("red kite", "red kite") == "no hypothesis has more than 2 tokens, and BLEU needs 4-grams");
  CHECK(note("a b c d", "e f g h") == "no hypothesis shares a token with its references");
  CHECK(note("", "a") == "every hypothesis is empty");
}

TEST_CASE("BLEU refuses lines without a reference") {
  CHECK_THROWS_WITH_AS(corpus_bleu({"a", "b"}, {{"a"}}), Contains("have 2 lines but reference 1 has 1"), Error);
  CHECK_THROWS_WITH_AS(corpus_bleu({"a"}, {}), "bleu: no references", Error);
  CHECK_THROWS_WITH_AS(corpus_bleu({}, {{}}), "bleu: no lines to score", Error);
}

TEST_CASE("BLEU equals sacreBLEU on WMT17 systems") {
  const auto folder = support::corpus_folder("wmt17");
  if (!folder) return;
  const auto reference = read_lines(*folder / "en-de.ref");
  const auto score = [&](const std::string& system, const std::string& prefix = "") {
    return corpus_bleu(support::wmt17_output(*folder, system, prefix), {reference}).score;
  };
  CHECK(std::abs(score("LIUM-NMT.4900") - 26.5958) < 5e-5);
  CHECK(std::abs(score("online-F.0") - 15.4517) < 5e-5);
  // This file starts with a byte-order mark, which the reader drops but sacreBLEU counts as part of the first word.
  CHECK(std::abs(score("online-A.0", "\uFEFF") - 20.7965) < 5e-5);
  CHECK(std::abs(score("online-A.0") - 20.7967) < 5e-5);
}
