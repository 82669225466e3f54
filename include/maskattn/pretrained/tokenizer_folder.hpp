// The files of a pretrained tokenizer, and which class and version of transformers gives them their meaning.
#pragma once

#include <algorithm>
#include <filesystem>
#include <initializer_list>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "maskattn/files/files.hpp"
#include "maskattn/pretrained/tokenizer_class.hpp"
#include "maskattn/tokenizers/sentencepiece.hpp"

namespace maskattn::detail {

/// Keeping the order of 50,000 keys would take quadratic time.
using SortedJson = nlohmann::json;

/// Null counts as absent.
template <class T>
T value_or(const SortedJson& object, const std::string& key, T otherwise) {
  if (!object.contains(key) || object[key].is_null()) return otherwise;
  try {
    return object[key].get<T>();
  } catch (const SortedJson::type_error&) {
    fail("is damaged: ", key, " cannot be a value of the type ", object[key].type_name());
  }
}

inline constexpr const char* chat_template_file = "chat_template.jinja";

/// In a tokenizer_config.json that this library has completed: the major version of transformers that it followed.
inline constexpr const char* followed_version_key = "maskattn_follows_transformers";

class TokenizerFolder {
 public:
  /// Without a family it takes the one that config.json names, if any. Then `place` may also be a tokenizer.json.
  explicit TokenizerFolder(std::filesystem::path place, std::optional<Subwords> of_family = std::nullopt)
      : path(std::move(place)), family(of_family) {
    std::error_code ignored;
    is_one_file_ = !family && !std::filesystem::is_directory(path, ignored);
    if (is_one_file_) {
      files["tokenizer.json"] = read_file(path);
      return;
    }
    read_any({"config.json"});
    model_config = json_or_empty("config.json");
    files.clear();
    is_ours = model_config.contains("format_version");
    if (!family) family = named_family();
    read_any({"tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json",
              chat_template_file});
    if (is_for_seq2seq() || !has("tokenizer.json")) {
      read_any({"spiece.model", "vocab.json", "merges.txt", "source.spm", "target.spm", "vocab.txt"});
    }
    config = json_or_empty("tokenizer_config.json");
    if (is_for_seq2seq()) blaming("config.json", [&] { version = followed_version(); });
    choose_class(is_for_seq2seq() && is_ours && !config.contains(followed_version_key));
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

  std::filesystem::path path_of(const std::string& name) const { return is_one_file_ ? path : path / name; }
  bool is_for_seq2seq() const { return family && detail::is_for_seq2seq(*family); }
  bool has(const std::string& name) const { return files.contains(name); }
  bool is_set(const char* key) const { return config.value(key, SortedJson()) == true; }

  const std::string& bytes(const std::string& name) const {
    require(has(name), path_of(name).string(), ": no such file, and the tokenizer needs it");
    refuse_lfs_pointer(files.at(name), path_of(name));
    return files.at(name);
  }

  /// As Python reads a text file, with a line feed for any end of a line.
  std::string text(const std::string& name) const {
    const std::size_t valid = valid_utf8_size(bytes(name));
    require(valid == bytes(name).size(), path_of(name).string(), ": is damaged: byte ", valid, " is not UTF-8");
    return replace_all(replace_all(bytes(name), "\r\n", "\n"), "\r", "\n");
  }

  SentencePiece sentencepiece(const std::string& name) const { return {bytes(name), path_of(name).string()}; }

  SortedJson json(const std::string& name) const {
    const std::string& content = bytes(name);
    SortedJson parsed;
    blaming(name, [&] {
      parsed = SortedJson::parse(content, nullptr, true, true);
      require(fits_depth(parsed, 64), "is nested too deeply");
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
      fail(path_of(name).string(), ": is damaged: ", replace_invalid_utf8(cause.substr(cause.find(' ') + 1, 200)));
    } catch (const Error& error) {
      fail(path_of(name).string(), ": ", error.what());
    }
  }

  std::filesystem::path path;
  std::optional<Subwords> family;
  FileContents files;
  SortedJson model_config = SortedJson::object();
  SortedJson config = SortedJson::object();  ///< tokenizer_config.json
  TokenizerClass type = TokenizerClass::generic;
  int version = 5;  ///< Of transformers. Only the families with an encoder and a decoder ever follow 4.
  bool is_ours = false;

  /// A folder of ours with plain copies of the files. Its model was trained on the family's usual steps, with the
  /// family's own files before tokenizer.json, whatever else they ask for.
  bool is_plain_copy = false;

 private:
  /// Copying and writing JSON are recursive, though parsing is not.
  static bool fits_depth(const SortedJson& value, int depth) {
    const auto fits = [depth](const SortedJson& member) { return fits_depth(member, depth - 1); };
    // NOLINTNEXTLINE(modernize-use-ranges): JSON is a range only from nlohmann/json 3.11 on
    return !value.is_structured() || (depth > 0 && std::all_of(value.begin(), value.end(), fits));
  }

  int followed_version() const {
    const auto writer = value_or<std::string>(model_config, "transformers_version", "");
    if (!writer.empty()) return writer.find('.') == 1 && writer.front() < '5' ? 4 : 5;
    const bool saved_by_4 = config.contains("added_tokens_decoder") && !config.contains("backend");
    return value_or(config, followed_version_key, is_ours || saved_by_4 ? 4 : 5);
  }

  void read_any(std::initializer_list<const char*> wanted) {
    for (const char* name : wanted) {
      if (file_exists(path / name)) files[name] = read_file(path / name);
    }
  }

  std::optional<Subwords> named_family() const {
    const SortedJson name = model_config.value(is_ours ? "subwords" : "model_type", SortedJson());
    const auto all = names(Subwords{});
    const auto index = std::ranges::find(all, name.is_string() ? name.get<std::string>() : "") - all.begin();
    return index < std::ssize(all) ? std::optional(static_cast<Subwords>(index)) : std::nullopt;
  }

  void choose_class(bool plain_copy) {
    is_plain_copy = plain_copy;
    type = tokenizer_class("", family);
    blaming("tokenizer_config.json", [&] {
      require(!is_set("separate_vocabs"), "separate_vocabs is true, and a vocabulary for each side is not supported");
      if (is_plain_copy) return;
      const auto name = value_or(config, "tokenizer_class", value_or<std::string>(model_config, "tokenizer_class", ""));
      type = tokenizer_class(name, family);
      const auto refuse = [&](const char* key) {
        require(config.value(key, SortedJson()).empty(), key, " is not supported");
      };
      for (const char* key : {"auto_map", "fast_tokenizer_files", "init_inputs"}) refuse(key);
      if (type == TokenizerClass::marian) refuse("sp_model_kwargs");
      require(!is_set("fix_mistral_regex"), "fix_mistral_regex is not supported");
    });
    if (type == TokenizerClass::llama && has_pieces_of_bytes()) type = TokenizerClass::generic;
  }

  /// Some folders name Llama 2's class for a tokenizer like Llama 3's. The search spares most others a second parse.
  bool has_pieces_of_bytes() const {
    const auto mentions = [](const std::string& content) {
      return content.find(R"("ByteLevel")") != std::string::npos;
    };
    return has("tokenizer.json") && mentions(bytes("tokenizer.json")) &&
           mentions(json("tokenizer.json")["pre_tokenizer"].dump());
  }

  bool is_one_file_ = false;
};

}  // namespace maskattn::detail
