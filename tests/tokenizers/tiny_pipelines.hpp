// Folders round the four tiny files of tokenizer.json that also seed the fuzzer.
#pragma once

#include <filesystem>
#include <string>

#include "maskattn/tokenizer.hpp"
#include "support/files.hpp"

namespace support {

class TinyPipeline : public TempDir {
 public:
  /// `name` is word_piece, byte_level, byte_fallback or unigram.
  explicit TinyPipeline(const std::string& name) {
    std::filesystem::copy(test_file("fuzz/seeds/tokenizer/" + name + ".json"), *this / "tokenizer.json");
  }

  /// `key` is a path in tokenizer.json, as "model/dropout". `value` is JSON.
  void set(const std::string& key, const char* value) const {
    using Json = maskattn::detail::SortedJson;
    Json content = Json::parse(read_file(*this / "tokenizer.json"));
    content[Json::json_pointer('/' + key)] = Json::parse(value);
    write("tokenizer.json", content.dump());
  }

  void write(const char* file, const std::string& bytes) const { write_file(*this / file, bytes); }
  maskattn::Tokenizer load() const { return maskattn::load_tokenizer(path()); }
};

}  // namespace support
