// Writes the token ids and logits that the parity suite compares: maskattn_probe MODEL REQUEST.json OUT.safetensors
#include <iostream>
#include <maskattn/maskattn.hpp>
#include <maskattn/pipeline/translator.hpp>

using namespace maskattn;

int main(int argc, char** argv) try {
  detail::require(argc == 4, "usage: maskattn_probe MODEL REQUEST.json OUT.safetensors");
  auto translator = Translator<>::load(argv[1]);
  translator.text.max_source_length = translator.model.config().max_positions - 1;
  const Json request = detail::read_json_object(argv[2]);
  SafetensorsWriter out;

  for (int i = 0; const std::string text : request.at("texts")) {
    const auto add = [&](const char* side, const Tokens& tokens) {
      out.add(detail::concat(side, i), {std::ssize(tokens)}, tokens);
    };
    add("source.", translator.vocabulary.encode(text));
    add("target.", translator.vocabulary.encode_target(text));
    ++i;
  }

  const auto& model = translator.model;
  for (int i = 0; const Json& pair : request.at("pairs")) {
    const ParallelText text{.sources = {pair.at(0).get<std::string>()}, .targets = {pair.at(1).get<std::string>()}};
    const PairBatch batch(translator.examples(text));
    const auto input = batch.input.tokens(detail::markers_of(model.config()));
    const Var states = model.decode({}, input, batch.input.sequences(), model.encode({}, batch.source));
    detail::add_tensor(out, detail::concat("logits.", i++), model.logits({}, states).value());
  }
  out.save(argv[3]);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
