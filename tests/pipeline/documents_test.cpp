// Whole lines through models that lose text in known ways, and what training finds out about its pairs.
#include <cctype>
#include <functional>
#include <maskattn/corpus/pair_survey.hpp>
#include <maskattn/corpus/shift.hpp>
#include <maskattn/documents/line_translator.hpp>
#include <maskattn/model.hpp>

#include "support/pretrained.hpp"

namespace documents {

using namespace maskattn;
using detail::replace_all;
using Texts = std::vector<std::string>;

/// A model whose outputs, best first, are a function of its source.
struct Scripted {
  std::function<Texts(const std::string&)> outputs;
  Vocabulary vocabulary =
      Vocabulary::train({.sources = {"the cat runs. a dog sits, it rains! [1] {2} <b> </b> 21 22"}}, {.size = 400});
  TextOptions text{.split = Split::sentences};
  SearchOptions search{};
  Index max_positions = 200;
  Texts seen{};

  std::vector<Translation> all(const Query& query) {
    const auto search_all = [&](std::span<const Request> requests) {
      std::vector<std::vector<Hypothesis>> found;
      for (const Request& request : requests) found.push_back(hypotheses(request));
      return found;
    };
    const detail::TextCodec codec(vocabulary, text, {.max_positions = max_positions}, Objective::autoregressive, false);
    const detail::Answerer answerer(codec, search_all, search);
    return detail::LineTranslator(answerer).translate({&query, 1}).front();
  }

  Translation operator()(const std::string& line) { return all({line}).front(); }

  /// It obeys the length limit, and appends each required term at a cost unless it has it.
  std::vector<Hypothesis> hypotheses(const Request& request) {
    const Index guess = request.max_length > 0 ? request.max_length : 2 * std::ssize(request.source) + 10;
    const Index limit = search.max_length > 0 ? search.max_length : std::min(guess, max_positions);
    std::vector<Hypothesis> list;
    for (std::string output : outputs(seen.emplace_back(vocabulary.decode(request.source)))) {
      auto cost = static_cast<double>(list.size() * output.size());
      for (const Tokens& term : request.terms) {
        const std::string word(detail::trimmed_start(vocabulary.decode(term)));
        if (output.find(word) != std::string::npos) continue;
        cost += static_cast<double>(output.size());
        output.append(" ").append(word);
      }
      Tokens tokens = vocabulary.encode(output);
      const bool cut = std::ssize(tokens) >= limit;
      if (cut) tokens.resize(limit - 1);
      tokens.resize(std::max(tokens.size(), request.prefix.size()));
      std::ranges::copy(request.prefix, tokens.begin());
      list.push_back({tokens, -cost, -cost, cut});
    }
    return list;
  }
};

/// Turns cats into dogs, and stops after one sentence.
Texts first_sentence(const std::string& source) {
  return {replace_all(source.substr(0, std::min(source.find(". "), source.size() - 1) + 1), "cat", "dog")};
}

std::string without(std::string text, std::string_view characters) {
  std::erase_if(text, [&](char c) { return characters.find(c) != std::string_view::npos; });
  return text;
}

TEST_CASE("a line comes back with every sentence and its layout, unless it is not to be split") {
  Scripted model{first_sentence};
  CHECK(model("  - The cat runs. A cat sits.\tA cat! ").text == "  - The dog runs. A dog sits.\tA dog! ");
  CHECK(model(" \t").text.empty());
  model.text.split = Split::never;
  CHECK(model("The cat runs. A cat sits.").text == "The dog runs.");
}

TEST_CASE("spans are carried, whatever the model cannot copy") {
  const std::string line = "The <b>cat</b> of {name} runs to /srv/cat.txt. 😀";
  for (const std::string_view lost : {"", "<{/", "<{/[", "<{/[2"}) {
    CAPTURE(lost);
    Scripted model{[&](const std::string& source) { return first_sentence(without(source, lost)); }};
    const Translation result = model(line);
    CHECK(result.text == "The <b>dog</b> of {name} runs to /srv/cat.txt. 😀");
    CHECK(result.in_parts == (lost == "<{/[2"));
  }
  Scripted plain{first_sentence};
  plain.text.carry = false;
  CHECK(plain("See /srv/cat.txt").text == "See /srv/dog.txt");
}

TEST_CASE("a stand-in is never something that the line holds") {
  Scripted model{[](const std::string& source) { return Texts{without(source, "{")}; }};
  CHECK(model("a 1 and {a}, 2, {b} and {a}.").text == "a 1 and {a}, 2, {b} and {a}.");
  CHECK(model.seen.back() == "a 1 and [3], 2, [4] and [3].");
}

TEST_CASE("what has no words for the model is copied, and counted if it has words") {
  Scripted model{[](const std::string& /*source*/) { return Texts{"a dog"}; }};
  for (const std::string line : {"12", "----------", "} 00:01 --> 00:04", "https://example.org"}) {
    CHECK((model(line).text == line && !model(line).untranslated));
  }
  for (const std::string line : {"Привет!", "船走了。"}) CHECK((model(line).text == line && model(line).untranslated));
  model.vocabulary = Vocabulary::train({.sources = {"a dog 船来了。"}}, {.size = 400});
  CHECK((model("船走了。").text == "a dog" && model.seen.back() == "船走了。"));
}

TEST_CASE("a prefix and a required term may hold a span") {
  Scripted model{[](const std::string& source) { return Texts{without(source, "{")}; }};
  const Translation result = model.all({.text = "a {cat} runs", .prefix = "a {cat}", .terms = {"{cat}"}})[0];
  CHECK((result.text == "a {cat} runs" && result.missing_terms.empty() && !result.in_parts));
}

TEST_CASE("an output that drops, doubles or swaps markup gives way to the next") {
  Scripted model{[](const std::string& /*source*/) {
    return Texts{"a dog b", "a <b>dog</b> <b>b", "a </b>dog<b> b", "a <b> dog </b> b"};
  }};
  CHECK(model("a <b>cat</b> b").text == "a <b>dog</b> b");
  CHECK(model.seen.size() == 1);
}

TEST_CASE("a sentence that the model cannot take, or answers with nothing, is not lost") {
  Scripted model{first_sentence};
  model.max_positions = 12;
  std::string line = "the cat";
  for (int i = 0; i < 20; ++i) line += " runs, a cat";
  const Translation result = model(line);
  CHECK(result.text == replace_all(line, "cat", "dog"));
  CHECK((result.in_parts && result.error.empty() && result.dropped_tokens == 0));

  Scripted mute{[](const std::string& /*source*/) { return Texts{""}; }};
  CHECK((mute("A cat.").text == "A cat." && mute("A cat.").untranslated));
}

TEST_CASE("a line that is not split and too long is an error, unless it may be cut") {
  Scripted model{first_sentence};
  model.text.split = Split::never;
  model.max_positions = 4;
  const Translation refused = model("the cat runs the cat runs");
  CHECK((refused.text.empty() && model.seen.empty()));
  support::check_holds(refused.error, "but the model takes 3 tokens");
  support::check_holds(model(std::string(5000, 'a')).error, "5000 bytes");
  model.text.truncate = true;
  const Translation cut = model("the cat runs the cat runs");
  CHECK((cut.text.starts_with("the dog") && cut.dropped_tokens > 0));
}

TEST_CASE("the length limit widens for an output that goes somewhere, but not for a loop") {
  const std::string expansion = "General Data Protection Regulation of the European Union, which sets the rules";
  Scripted model{[&](const std::string& /*source*/) { return Texts{expansion}; }};
  model.text.split = Split::never;
  CHECK(model("a").text == expansion);

  model.max_positions = 30;
  support::check_holds(model("a").error, "had not ended after 29 tokens");
  model.search.max_length = 10;
  CHECK((model("a").error.empty() && model("a").hypothesis.truncated));

  Scripted looping{
      [](const std::string& /*source*/) { return Texts{replace_all(std::string(300, '.'), ".", "the cat ")}; }};
  const Translation loop = looping("a dog");
  CHECK((loop.loops && loop.error.empty() && looping.seen.size() == 1));
}

TEST_CASE("a line's other outputs differ in one sentence, and its terms go where they cost least") {
  Scripted model{[](const std::string& source) { return Texts{source, replace_all(source, "cat", "dog")}; }};
  model.search.n_best = 4;
  Texts texts;
  for (const Translation& each : model.all({"The cat runs far. A cat."})) texts.push_back(each.text);
  CHECK(texts == Texts{"The cat runs far. A cat.", "The cat runs far. A dog.", "The dog runs far. A cat."});
  CHECK(model.all({.text = "The cat runs far. A cat.", .terms = {"far", "rains"}})[0].text ==
        "The cat runs far. A cat. rains");
}

TEST_CASE("T5 is split when told to translate, and reads stand-ins for the characters that it lacks") {
  const Vocabulary words = load_model(support::tiny_model("t5")).vocabulary.with_characters({U':', U'L', U'[', U']'});
  Scripted model{[](const std::string& source) { return Texts{source.substr(source.find(':') + 2)}; }, words, {}};
  const std::string line = "A man is in Łódź. A dog is in 10⁶.";
  CHECK(model("translate English to German: " + line).text == line);
  CHECK(model.seen ==
        Texts{"translate English to German: A man is in Lodz.", "translate English to German: A dog is in [1]."});

  model.seen.clear();
  CHECK(model("summarize: " + line).text == line);
  CHECK(model.seen == Texts{"summarize: A man is in Lodz. A dog is in [1]."});
}

TEST_CASE("an unknown token in the output shows as U+FFFD, unless the text is to be as transformers has it") {
  Scripted model{[](const std::string& /*source*/) { return Texts{"a Łin dog Ł"}; },
                 load_model(support::tiny_model("t5")).vocabulary};
  CHECK((model("A man.").text == "a \uFFFDin dog \uFFFD" && model("A man.").wrote_unknown));
  model.text.carry = false;
  CHECK(model("A man.").text == "a in dog");
}

/// Sentences of 1 to 12 words, and targets of about as many, or of `fixed` words.
ParallelText sentence_pairs(int count, std::uint64_t fixed = 0) {
  const auto sentence = [](std::uint64_t words) {
    return "A" + replace_all(std::string(words, '.'), ".", " word") + '.';
  };
  ParallelText pairs;
  for (int i = 0; i < count; ++i) {
    const std::uint64_t words = 3 + Rng(1).bits(i) % 24;
    pairs.sources.push_back(sentence(words));
    pairs.targets.push_back(sentence(fixed > 0 ? fixed : words + Rng(2).bits(i) % 2));
  }
  return pairs;
}

TEST_CASE("translations are told from headlines and from paragraphs") {
  const auto facts_of = [](const ParallelText& pairs) {
    detail::PairSurvey survey;
    survey.add(pairs);
    return survey.facts();
  };
  ParallelText pairs = sentence_pairs(200);
  CHECK((facts_of(pairs).parallel_sentences && facts_of(pairs).punctuated && facts_of(pairs).keep_spans));
  CHECK_FALSE(facts_of(sentence_pairs(200, 3)).parallel_sentences);
  for (std::string& source : pairs.sources) source.insert(0, "{x} ");
  CHECK_FALSE(facts_of(pairs).keep_spans);
  for (std::string& source : pairs.sources) source += " Another one.";
  CHECK_FALSE(facts_of(pairs).parallel_sentences);
}

TEST_CASE("a lost line shows as a shift, and pairs in step or of unrelated lengths do not") {
  const auto shift_in = [](const ParallelText& pairs) {
    detail::ShiftFinder finder;
    finder.add(pairs);
    return finder.find();
  };
  ParallelText pairs = sentence_pairs(2000);
  CHECK_FALSE(shift_in(pairs));
  pairs.sources.erase(pairs.sources.begin() + 1200, pairs.sources.begin() + 1202);
  const detail::Shift shift = shift_in(pairs).value_or(detail::Shift{0, 0});
  CHECK((shift.by == -2 && std::abs(shift.first - 1200) < 10));
  std::ranges::reverse(pairs.targets);
  CHECK_FALSE(shift_in(pairs));
}

}  // namespace documents
