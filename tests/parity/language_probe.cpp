// Writes a language model's ids and logits for each prompt: maskattn_language_probe MODEL REQUEST.json OUT.safetensors
#include <iostream>
#include <maskattn/maskattn.hpp>
#include <maskattn/pipeline/translator.hpp>

using namespace maskattn;

int main(int argc, char** argv) try {
  detail::require(argc == 4, "usage: maskattn_language_probe MODEL REQUEST.json OUT.safetensors");
  const auto loaded = Translator<AnyLanguageModel<>>::load(argv[1]);
  const detail::PromptCodec codec(loaded.vocabulary, loaded.text);
  const Json request = detail::read_json_object(argv[2]);
  SafetensorsWriter out;

  for (int i = 0; const Json& prompt : request.at("prompts")) {
    Query query{prompt.is_string() ? prompt.get<std::string>() : ""};
    for (const Json& message : prompt.is_array() ? prompt : Json()) {
      query.messages.push_back({message.at("role"), message.at("content")});
    }
    const Tokens ids = detail::prompt_of(codec.encode(query).source, loaded.model.config());
    out.add(detail::concat("ids.", i), {std::ssize(ids)}, ids);
    detail::add_tensor(out, detail::concat("logits.", i++),
                       loaded.model.logits({}, loaded.model.decode({}, ids)).value());
  }
  out.save(argv[3]);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
