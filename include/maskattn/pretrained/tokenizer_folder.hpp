// The files of a pretrained tokenizer, and which class and version of transformers gives them their meaning.
#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <utility>

#include "maskattn/files/files.hpp"
#include "maskattn/tokenizers/sentencepiece.hpp"

namespace maskattn::detail {

/// Keeping the order of 50,000 keys would take quadratic time.
using SortedJson = nlohmann::json;

/// Null counts as absent.
template <class T>
T value_or(const SortedJson& object, const std::string& key, T otherwise) {
  return object.contains(key) && !object[key].is_null() ? object[key].get<T>() : std::move(otherwise);
}

/// `generic` is PreTrainedTokenizerFast, which only follows tokenizer.json.
enum class TokenizerClass { t5, roberta, marian, generic };

/// In a tokenizer_config.json that this library has completed: the major version of transformers that it followed.
inline constexpr const char* followed_version_key = "maskattn_follows_transformers";

class TokenizerFolder {
 public:
  TokenizerFolder(std::filesystem::path folder, Subwords of_family) : path(std::move(folder)), family(of_family) {
    for (const char* name :
         {"config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json",
          "spiece.model", "vocab.json", "merges.txt", "source.spm", "target.spm"}) {
      if (file_exists(path / name)) files[name] = read_file(path / name);
    }
    model_config = json_or_empty("config.json");
    files.erase("config.json");
    config = json_or_empty("tokenizer_config.json");
    is_ours = model_config.contains("format_version");
    blaming("config.json", [&] { version = followed_version(); });
    choose_class(is_ours && !config.contains(followed_version_key));
  }

  /// The same, as a folder of ours with these files.
  TokenizerFolder holding(FileContents others) const {
    TokenizerFolder result = *this;
    result.files = std::move(others);
    result.config = result.json_or_empty("tokenizer_config.json");
    result.is_ours = true;
    result.choose_class(false);
    return result;
  }

  bool has(const std::string& name) const { return files.contains(name); }
  bool is_set(const char* key) const { return config.value(key, SortedJson()) == true; }

  const std::string& bytes(const std::string& name) const {
    require(has(name), (path / name).string(), ": no such file, and the tokenizer needs it");
    refuse_lfs_pointer(files.at(name), path / name);
    return files.at(name);
  }

  SentencePiece sentencepiece(const std::string& name) const { return {bytes(name), (path / name).string()}; }

  SortedJson json(const std::string& name) const {
    const std::string& text = bytes(name);
    const auto shallow = [](int depth, SortedJson::parse_event_t /*event*/, const SortedJson& /*parsed*/) {
      require(depth <= 64, "is nested too deeply");
      return true;
    };
    SortedJson parsed;
    blaming(name, [&] {
      parsed = SortedJson::parse(text, shallow, true, true);
      require(parsed.is_object(), "is damaged: it is not a JSON object");
    });
    return parsed;
  }

  SortedJson json_or_empty(const std::string& name) const { return has(name) ? json(name) : SortedJson::object(); }

  /// Calls `work`, and puts the file's name before any error.
  template <class Work>
  void blaming(const std::string& name, const Work& work) const {
    try {
      work();
    } catch (const SortedJson::exception& error) {
      const std::string_view cause = error.what();
      fail((path / name).string(), ": is damaged: ", replace_invalid_utf8(cause.substr(cause.find(' ') + 1, 200)));
    } catch (const Error& error) {
      fail((path / name).string(), ": ", error.what());
    }
  }

  std::filesystem::path path;
  Subwords family;
  FileContents files;
  SortedJson model_config;
  SortedJson config;  ///< tokenizer_config.json
  TokenizerClass type = TokenizerClass::generic;
  int version = 5;  ///< Of transformers.
  bool is_ours = false;

  /// A folder of ours with plain copies of the files. Its model was trained on the family's usual steps, with the
  /// family's own files before tokenizer.json, whatever else they ask for.
  bool is_plain_copy = false;

 private:
  int followed_version() const {
    const auto writer = value_or<std::string>(model_config, "transformers_version", "");
    if (!writer.empty()) return writer.find('.') == 1 && writer.front() < '5' ? 4 : 5;
    const bool saved_by_4 = config.contains("added_tokens_decoder") && !config.contains("backend");
    return value_or(config, followed_version_key, is_ours || saved_by_4 ? 4 : 5);
  }

  void choose_class(bool plain_copy) {
    is_plain_copy = plain_copy;
    type = family == Subwords::t5     ? TokenizerClass::t5
           : family == Subwords::bart ? TokenizerClass::roberta
                                      : TokenizerClass::marian;
    blaming("tokenizer_config.json", [&] {
      require(!is_set("separate_vocabs"), "separate_vocabs is true, and a vocabulary for each side is not supported");
      if (is_plain_copy) return;
      const auto name = value_or(config, "tokenizer_class", value_or<std::string>(model_config, "tokenizer_class", ""));
      if (!name.empty()) type = class_named(name);
      const auto refuse = [&](const char* key) {
        require(config.value(key, SortedJson()).empty(), key, " is not supported");
      };
      for (const char* key : {"auto_map", "fast_tokenizer_files", "init_inputs"}) refuse(key);
      if (type == TokenizerClass::marian) refuse("sp_model_kwargs");
    });
  }

  static TokenizerClass class_named(const std::string& name) {
    const auto is = [&](const std::string& known) { return name == known || name == known + "Fast"; };
    if (is("T5Tokenizer")) return TokenizerClass::t5;
    if (is("BartTokenizer") || is("RobertaTokenizer")) return TokenizerClass::roberta;
    if (is("MarianTokenizer")) return TokenizerClass::marian;
    require(is("PreTrainedTokenizer") || is("TokenizersBackend"), "the tokenizer_class ", name,
            " is not supported. Those that are: T5's, BART's, RoBERTa's, Marian's and PreTrainedTokenizerFast");
    return TokenizerClass::generic;
  }
};

}  // namespace maskattn::detail
