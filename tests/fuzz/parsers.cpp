// Gives arbitrary bytes to the parser that the variable PARSER names. It may throw `Error`, and must do no other harm.
// What it accepts must have the properties that its users rely on.
#include <cstdint>
#include <cstdlib>
#include <map>
#include <maskattn/files/npy.hpp>
#include <maskattn/layers/distances.hpp>
#include <maskattn/pipeline/saved_model.hpp>
#include <maskattn/pipeline/starting_point.hpp>
#include <maskattn/text/table.hpp>
#include <maskattn/tokenizer.hpp>
#include <stdexcept>

#include "support/files.hpp"

using namespace maskattn;
using Path = std::filesystem::path;

namespace {

void expect(bool condition, const char* property) {
  if (!condition) throw std::logic_error(property);
}

/// For what must not even throw `Error`.
void expect_to_work(const char* property, const auto& check) {
  try {
    expect(check(), property);
  } catch (const Error& error) {
    throw std::logic_error(detail::concat(property, ": ", error.what()));
  }
}

void expect_text(const std::string& text) {
  expect(detail::valid_utf8_size(text) == text.size() && text.find('\0') == std::string::npos, "text is UTF-8");
  expect(detail::to_nfc(text) == text, "text is composed");
}

void text(const Path& file) {
  constexpr std::array encodings{"", "windows-1252", "utf-16le", "shift_jis"};
  for (const std::string& line : read_lines(file, {encodings.at(std::filesystem::file_size(file) % 4)})) {
    expect_text(line);
    expect(line.find('\n') == std::string::npos && !line.ends_with('\r'), "a line has no ending");
  }
}

void table(const Path& file) {
  const std::array<TableOptions, 3> layouts{{{}, {{"2", "1"}}, {{"en", ""}}}};
  TableReader reader(file, layouts.at(std::filesystem::file_size(file) % 3));
  for (std::int64_t last = 0; const auto row = reader.next(); last = reader.line_number()) {
    expect(row->size() == 2 && reader.line_number() >= last, "rows come in order, with the chosen cells");
    for (const std::string& cell : *row) expect_text(cell);
  }
}

void conllu(const Path& file) {
  for (const DependencyTree& tree : read_conllu(file)) {
    expect_to_work("the heads form a tree", [&] { return tree_distances(tree.parents()).size() == tree.words.size(); });
  }
}

void trees(const Path& file) {
  for (const Tree& tree : read_trees(file).trees) {
    expect_to_work("a tree reads back", [&] { return parse_tree(detail::concat(tree)) == tree; });
    const Tree plain = simplified(tree);
    expect_to_work("its symbols give a tree over its words",
                   [&] { return words_of(delinearize(linearize(plain), words_of(plain))) == words_of(plain); });
  }
}

void config(const Path& file) {
  const detail::SavedModel model(file.parent_path());
  const Recipe recipe = detail::recipe_of(model);
  model.check_size();
  recipe.check();
  (void)SublayerTable().decoder_names(recipe.model.stack, recipe.model.decoder_stack);
  expect_to_work("settings read back", [&] {
    Recipe copy;
    read_settings(copy, Json::parse(settings_to_json(recipe).dump()), "copy");
    return copy.model == recipe.model;
  });
}

void safetensors(const Path& file) {
  const SafetensorsReader reader(file);
  for (const std::string& name : reader.names()) {
    std::size_t count = 1;
    for (const std::int64_t extent : reader.shape(name)) count *= extent;
    const std::size_t found = name.size() % 2 == 0 ? reader.read<float>(name).size() : reader.read<int>(name).size();
    expect(found == count, "a tensor fills its shape");
  }
}

void npy(const Path& file) {
  expect(read_npy_values<double>(file).size() <= std::filesystem::file_size(file), "an array fits its file");
}

void tokenizer(const Path& file) {
  const std::string sample = " The cats<s> sat,  e\u0301 \u65e5\xFF 12\n";
  const Tokenizer words = load_tokenizer(file);
  const Encoding encoding = words.encode(sample);
  expect_to_work("both ways give the same ids", [&] { return words.ids(sample) == encoding.ids; });
  for (const TextRange& range : encoding.offsets) {
    expect(range.begin <= range.end && range.end <= sample.size(), "offsets lie in the text");
  }
  const std::string decoded = words.decode(encoding.ids, {.special = true});
  expect(detail::valid_utf8_size(decoded) == decoded.size(), "decoded text is UTF-8");
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const auto parser =
      std::map<std::string, void (*)(const Path&)>{{"text", text},     {"table", table},
                                                   {"conllu", conllu}, {"trees", trees},
                                                   {"config", config}, {"safetensors", safetensors},
                                                   {"npy", npy},       {"tokenizer", tokenizer}}
          .at(detail::environment("PARSER"));
  static const support::TempDir folder;
  const Path file = folder / (parser == config ? "config.json" : "input");
  std::filesystem::remove(file);  // some file systems flush a file that is cut short and written again
  support::write_file(file, {reinterpret_cast<const char*>(data), size});
  try {
    parser(file);
  } catch (const Error& error) {
    expect(*error.what() != '\0', "an error has a message");
  }
  return 0;
}
