// Hugging Face's generation keys, each obeyed or refused, and the rules of search that are given as text.
#include <cstring>
#include <maskattn/corpus/banned_words.hpp>
#include <maskattn/pretrained/generation.hpp>

#include "support/pretrained.hpp"

using namespace maskattn;

namespace {

/// For a model of 100 tokens that starts with 0 and ends with 1.
SearchOptions search_from_keys(const char* keys) {
  detail::ConfigFields fields(Json{{"eos_token_id", 1}}, "model/generation_config.json");
  fields.overlay(Json::parse(keys), fields.file());
  SearchOptions search;
  read_known_settings(search, detail::generation_settings(fields, 0, 100), "test");
  return search;
}

bool is_banned_in(const SearchOptions& search, const Tokens& output) {
  return std::ranges::any_of(search.banned,
                             [&](const Tokens& run) { return !std::ranges::search(output, run).empty(); });
}

}  // namespace

// tests/parity/test_search.py --record writes the file.
TEST_CASE("penalties, bans and end tokens give the outputs and scores of transformers") {
  for (const Json& search : support::read_json(support::test_file("pipeline/generation_keys.json"))) {
    INFO(search.at("family"), " with ", search.at("settings").dump());
    const support::TempDir copy;
    std::filesystem::copy(support::tiny_model(search.at("family")), copy.path());
    support::write_file(copy / "generation_config.json", search.at("settings").dump());
    const Translator<> model = Translator<>::load(copy.path());
    for (const auto& output : search.at("outputs").items()) {
      const Hypothesis own = model.translate(std::vector{output.key()}).front().hypothesis;
      CHECK(Json(own.tokens).dump() == output.value().at("ids").dump());
      CHECK(own.score == doctest::Approx(output.value().value("score", own.score)).epsilon(1e-4));
    }
  }
}

TEST_CASE("a generation key that would change the output and is not supported is refused by name") {
  for (const char* keys :
       {R"({"watermarking_config": {}})", R"({"stop_strings": ["."]})", R"({"stop_strings": "."})",
        R"({"max_time": 3})", R"({"sequence_bias": [[[5], -1.0]]})", R"({"force_words_ids": [[5]]})",
        R"({"guidance_scale": 2})", R"({"token_healing": true})", R"({"dola_layers": "high"})",
        R"({"penalty_alpha": 0.6})", R"({"exponential_decay_length_penalty": [5, 1.1]})",
        R"({"cache_implementation": "quantized"})", R"({"forced_eos_token_id": 7})",
        R"({"num_beam_groups": 2, "num_beams": 4})", R"({"do_sample": true, "num_beams": 4})",
        R"({"top_h": 0.4, "do_sample": true})", R"({"typical_p": 0.9, "do_sample": true})",
        R"({"epsilon_cutoff": 0.001, "do_sample": true})", R"({"eta_cutoff": 0.001, "do_sample": true})"}) {
    const std::string first_key = std::string(keys + 2, std::strchr(keys + 2, '"'));
    CHECK_ERROR(search_from_keys(keys), "not supported: " + first_key);
  }
  CHECK_ERROR(search_from_keys(R"({"max_time": 3, "guidance_scale": 2})"), "max_time, guidance_scale. To go on");
  CHECK_ERROR(search_from_keys(R"({"bad_words_ids": [5]})"), "bad_words_ids[0] is 5, but must be a list");
}

TEST_CASE("a generation key without an effect is accepted") {
  const Json plain = settings_to_json(search_from_keys("{}"));
  for (const char* keys :
       {R"({"top_h": 0.4, "typical_p": 0.5, "min_p": 0.2, "eta_cutoff": 0.1, "temperature": 0, "num_beam_groups": 2})",
        R"({"watermarking_config": null, "stop_strings": [], "guidance_scale": 1, "token_healing": false})",
        R"({"penalty_alpha": 0.6, "top_k": 1, "diversity_penalty": 0.5, "forced_decoder_ids": [[1, 5]]})",
        R"({"bad_words_ids": [[1]], "suppress_tokens": [100, -1], "eos_token_id": [1], "use_cache": false})"}) {
    CHECK(settings_to_json(search_from_keys(keys)).dump() == plain.dump());
  }
  CHECK(search_from_keys(R"({"do_sample": true, "typical_p": 1, "epsilon_cutoff": 0, "min_p": 0.1})").min_p == 0.1);
  CHECK(search_from_keys(R"({"num_beams": 3, "penalty_alpha": 0.6, "num_return_sequences": 2})").n_best == 2);
}

TEST_CASE("the rules on tokens are written as the keys that they were read from") {
  const char* keys = R"({"eos_token_id": [1, 7], "bad_words_ids": [[5, 6], [0]], "suppress_tokens": [7],
                         "begin_suppress_tokens": [8], "repetition_penalty": 1.5, "encoder_repetition_penalty": 1.25,
                         "encoder_no_repeat_ngram_size": 3, "min_p": 0.5, "num_return_sequences": 2, "num_beams": 1,
                         "do_sample": true})";
  Json written = detail::token_rule_keys(search_from_keys(keys), {0, 1});
  written["do_sample"] = true;
  const Json read = Json::parse(keys);
  for (const auto& item : read.items()) CHECK(written.at(item.key()).dump() == item.value().dump());
}

TEST_CASE("lists of tokens are settings, and are stored with a model") {
  Translator<> model = Translator<>::load(support::tiny_model("t5"));
  set_setting(model.search, "banned=[[7], [8, 9]]");
  set_setting(model.search, "end_tokens=[5]");
  const support::TempDir dir;
  model.save(dir / "saved");
  const SearchOptions stored = Translator<>::load(dir / "saved").search;
  CHECK((stored.banned == std::vector<Tokens>{{7}, {8, 9}} && stored.end_tokens == Tokens{5}));

  CHECK_ERROR(set_setting(model.search, "end_tokens=5"), "must be a list, such as [7,8]");
  CHECK_ERROR(set_setting(model.search, "banned=[[7,-1]]"), "banned[0][1] is -1");
  CHECK_ERROR(detail::check_for({.banned = {{7}}}, Objective::cmlm), "but setting banned is for beam search");
  CHECK(detail::only_for(model.search, Objective::cmlm).banned.empty());
  set_setting(model.search, "end_tokens=[5000]");
  CHECK_ERROR(model("Good night!"), "end_tokens has the token id 5000");
}

TEST_CASE("a banned word comes in no spelling, however often the model wants it") {
  for (const std::string family : support::families) {
    CAPTURE(family);
    Translator<> model = Translator<>::load(support::tiny_model(family));
    const std::string source = "The ferry leaves the harbour at seven.";
    std::vector<std::string> words;
    for (int round = 0; round < 3; ++round) {
      words.push_back(split_words(model(source)).at(0));
      ban_words(model.search, model.vocabulary, {words.back()});
      for (const std::string& word : split_words(model(source))) CHECK(std::ranges::count(words, word) == 0);
    }
  }
}

TEST_CASE("a word is banned after a space or punctuation but not inside another, unless its script has no spaces") {
  const Vocabulary words = Vocabulary::train({.sources = {"the cat sat at (at) 我的猫很好"}, .targets = {"a hat"}});
  const detail::PieceIndex pieces(words);
  const auto spelled = [&](const std::vector<std::string>& texts) {
    Tokens tokens;
    for (const std::string& text : texts) tokens.push_back(pieces.ids(text).front());
    return tokens;
  };
  SearchOptions search;
  ban_words(search, words, {"at", "猫"});
  CHECK(is_banned_in(search, words.encode("sat at the")));
  CHECK(is_banned_in(search, spelled({" ", "a", "t"})));
  CHECK(is_banned_in(search, spelled({"(", "at"})));
  CHECK_FALSE(is_banned_in(search, spelled({"c", "at"})));
  CHECK(is_banned_in(search, spelled({"的", "猫"})));
  CHECK_ERROR(ban_words(search, words, {" "}), "a banned word is blank");

  add_end_tokens(search, words, {"a"});
  CHECK(std::ranges::is_permutation(search.end_tokens, spelled({"a", " a"})));
  SearchOptions of_t5;
  add_end_tokens(of_t5, Translator<>::load(support::tiny_model("t5")).vocabulary, {"</s>"});
  CHECK(of_t5.end_tokens == Tokens{1});
  CHECK_ERROR(add_end_tokens(search, words, {"the cat"}), "\"the cat\" is not one token");
}
