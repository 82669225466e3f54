// Prints what a folder's tokenizer makes of some texts and ids: maskattn_tokenizer_probe FOLDER REQUEST.json
#include <iostream>
#include <maskattn/pretrained/tokenizer_files.hpp>
#include <maskattn/tokenizers/vocabulary.hpp>

using namespace maskattn;
using detail::SortedJson;

int main(int argc, char** argv) try {
  detail::require(argc == 3, "usage: maskattn_tokenizer_probe FOLDER REQUEST.json");
  const std::filesystem::path folder = argv[1];
  const SortedJson request = SortedJson::parse(detail::read_file(argv[2]));
  const SortedJson config = SortedJson::parse(detail::read_file(folder / "config.json"));
  const auto families = names(Subwords{});
  const auto family = std::ranges::find(families, config.at("model_type").get<std::string>()) - families.begin();
  const auto tokenizer = detail::TokenizerReader::read(folder, static_cast<Subwords>(family), config.at("vocab_size"));
  const Vocabulary words =
      detail::Access::make<Vocabulary>(tokenizer).with_characters(request.at("characters").get<std::set<char32_t>>());

  SortedJson answer{{"opening", words.opening()}, {"size", words.size()}};
  for (const std::string text : request.at("texts")) {
    answer["source"].push_back(words.encode(text));
    answer["target"].push_back(words.encode_target(text));
  }
  for (const SortedJson& ids : request.at("ids")) answer["decoded"].push_back(words.decode(ids.get<Tokens>()));
  for (const auto& file : words.files()) {
    detail::write_atomically(request.at("copy").get<std::string>() + '/' + file.first,
                             [&](std::ostream& out) { out << file.second; });
  }
  std::cout << answer << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
