// Prints what a tokenizer makes of some texts and ids: maskattn_tokenizer_probe PATH REQUEST.json
// A request with a "copy" is for the model's Vocabulary, whose files are saved there. Any other is for load_tokenizer.
#include <ctime>
#include <iostream>
#include <maskattn/pretrained/tokenizer_files.hpp>
#include <maskattn/tokenizer.hpp>
#include <maskattn/tokenizers/vocabulary.hpp>

using namespace maskattn;
using detail::SortedJson;

namespace {

SortedJson probe_vocabulary(const std::filesystem::path& folder, const SortedJson& request) {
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
  return answer;
}

SortedJson to_json(const Encoding& encoding) {
  SortedJson offsets = SortedJson::array();
  for (const TextRange& range : encoding.offsets) offsets.push_back({range.begin, range.end});
  return {{"ids", encoding.ids}, {"type_ids", encoding.type_ids}, {"offsets", offsets}, {"words", encoding.words}};
}

template <class T>
SortedJson or_null(const std::optional<T>& value) {
  return value ? SortedJson(*value) : SortedJson();
}

/// "seconds" are the processor's: to load, and then for the ids and for the encodings of all the texts.
SortedJson probe_tokenizer(const std::filesystem::path& path, const SortedJson& request) {
  SortedJson answer;
  const auto texts = request.at("texts").get<std::vector<std::string>>();
  std::clock_t start = std::clock();
  const auto lap = [&](const char* name) {
    answer["seconds"][name] = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
    start = std::clock();
  };
  const Tokenizer tokenizer = load_tokenizer(path);
  lap("load");
  std::vector<Tokens> ids(texts.size());
  std::ranges::transform(texts, ids.begin(), [&](const std::string& text) { return tokenizer.ids(text); });
  lap("ids");
  std::vector<Encoding> encodings(texts.size());
  std::ranges::transform(texts, encodings.begin(), [&](const std::string& text) { return tokenizer.encode(text); });
  lap("encode");

  answer["ids"] = ids;
  for (const Encoding& encoding : encodings) answer["encodings"].push_back(to_json(encoding));
  for (const SortedJson& pair : request.at("pairs")) {
    answer["pairs"].push_back(to_json(tokenizer.encode(pair.at(0).get<std::string>(), pair.at(1).get<std::string>())));
  }
  for (const Tokens row : request.at("ids")) {
    answer["decoded"].push_back(SortedJson::array({tokenizer.decode(row), tokenizer.decode(row, {.special = true})}));
  }
  for (const std::string role : request.at("roles")) answer["roles"][role] = or_null(tokenizer.special(role));
  answer["size"] = tokenizer.size();
  answer["max_length"] = or_null(tokenizer.max_length());
  answer["chat_template"] = or_null(tokenizer.chat_template());
  return answer;
}

}  // namespace

int main(int argc, char** argv) try {
  detail::require(argc == 3, "usage: maskattn_tokenizer_probe PATH REQUEST.json");
  const SortedJson request = SortedJson::parse(detail::read_file(argv[2]));
  std::cout << (request.contains("copy") ? probe_vocabulary(argv[1], request) : probe_tokenizer(argv[1], request))
            << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
