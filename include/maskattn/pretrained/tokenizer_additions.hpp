// Gathers a tokenizer's special and added tokens from its four files, in the order that transformers does.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/pretrained/tokenizer_pieces.hpp"

namespace maskattn::detail {

/// From a string, or an object of its content and flags.
inline AddedToken added_token_from(const SortedJson& json, bool special) {
  if (json.is_string()) return {.text = json, .special = special, .normalized = !special};
  special = special || value_or(json, "special", false);
  return {.text = json.at("content"),
          .special = special,
          .normalized = value_or(json, "normalized", !special),
          .takes_space_before = value_or(json, "lstrip", false),
          .takes_space_after = value_or(json, "rstrip", false),
          .single_word = value_or(json, "single_word", false)};
}

inline SortedJson added_token_to_json(const AddedToken& token) {
  return {{"content", token.text},
          {"special", token.special},
          {"normalized", token.normalized},
          {"lstrip", token.takes_space_before},
          {"rstrip", token.takes_space_after},
          {"single_word", token.single_word}};
}

/// The tokens that the class, tokenizer_config.json and special_tokens_map.json name.
struct SpecialTokens {
  std::map<std::string, AddedToken> by_role;  ///< As "eos_token".
  std::vector<AddedToken> others;

  SpecialTokens(const TokenizerFolder& folder, int size) {
    take(folder, defaults(folder));
    if (!folder.is_plain_copy) folder.blaming("tokenizer_config.json", [&] { take(folder, folder.config); });
    if (!folder.is_plain_copy && !folder.config.contains("added_tokens_decoder")) {
      const SortedJson map = folder.json_or_empty("special_tokens_map.json");
      folder.blaming("special_tokens_map.json", [&] { take(folder, map); });
    }
    const auto is_sentinel = [](const AddedToken& token) { return token.text.find("<extra_id_") != std::string::npos; };
    if (folder.type != TokenizerClass::t5 || std::ranges::any_of(others, is_sentinel)) return;
    for (const std::string& sentinel : sentinel_tokens(folder, size)) others.push_back({sentinel});
  }

  /// In the order in which new ones get their ids.
  std::vector<AddedToken> all() const {
    std::vector<AddedToken> tokens;
    for (const char* role :
         {"bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token"}) {
      if (by_role.contains(role)) tokens.push_back(by_role.at(role));
    }
    for (const auto& [role, token] : by_role) tokens.push_back(token);
    tokens.insert(tokens.end(), others.begin(), others.end());
    return tokens;
  }

 private:
  static SortedJson defaults(const TokenizerFolder& folder) {
    using enum TokenizerClass;
    const auto is = [&](auto... types) { return ((folder.type == types) || ...); };
    SortedJson roles = SortedJson::object();
    const auto give = [&](const char* token, std::initializer_list<const char*> to) {
      for (const char* role : to) roles[role] = token;
    };
    if (is(t5, marian, roberta, xlm_roberta, mpnet, llama)) roles = {{"eos_token", "</s>"}, {"unk_token", "<unk>"}};
    if (is(t5, marian, roberta, xlm_roberta, mpnet)) roles["pad_token"] = "<pad>";
    if (is(roberta, xlm_roberta, mpnet, llama)) roles["bos_token"] = "<s>";
    if (is(roberta, xlm_roberta, mpnet))
      roles.update({{"cls_token", "<s>"}, {"sep_token", "</s>"}, {"mask_token", "<mask>"}});
    if (is(bert))
      roles = {{"cls_token", "[CLS]"}, {"sep_token", "[SEP]"}, {"pad_token", "[PAD]"}, {"mask_token", "[MASK]"}};
    if (is(bert, mpnet)) roles["unk_token"] = "[UNK]";
    if (is(gpt2)) give("<|endoftext|>", {"unk_token", "eos_token", "bos_token"});
    if (is(qwen2)) give("<|endoftext|>", {"unk_token", "eos_token", "pad_token"});
    return roles;
  }

  void take(const TokenizerFolder& folder, const SortedJson& settings) {
    for (const auto& item : settings.items()) {
      const SortedJson& value = item.value();
      if (item.key() == "additional_special_tokens" || item.key() == "extra_special_tokens") {
        for (const SortedJson& each : value) others.push_back(added_token_from(each, true));
      } else if (item.key().ends_with("_token") && (value.is_string() || value.is_object())) {
        by_role.insert_or_assign(item.key(), added_token_from(value, true));
      } else if (value.is_null() && !folder.is_for_seq2seq()) {
        by_role.erase(item.key());
      }
    }
    const bool strips_mask =
        folder.type == TokenizerClass::mpnet || (folder.type == TokenizerClass::roberta && folder.version == 4);
    if (strips_mask && settings.value("mask_token", SortedJson()).is_string()) {
      by_role.at("mask_token").takes_space_before = true;
    }
  }
};

class AddedTokenList {
 public:
  /// `own` are those that came with the pieces, in `file`.
  AddedTokenList(const TokenizerFolder& folder, const SpecialTokens& named, const PieceIds& pieces,
                 const SortedJson& own, const std::string& file)
      : pieces_(pieces),
        keeps_ids_(folder.type == TokenizerClass::marian || folder.is_plain_copy),
        next_id_(static_cast<Token>(pieces.size())) {
    Listed with_pieces;
    folder.blaming(file, [&] {
      for (const SortedJson& token : own) with_pieces[token_id_from(token.at("id"))] = added_token_from(token, false);
    });
    // The classes of transformers 5 start from the bare pieces.
    if (folder.version == 4 || folder.type == TokenizerClass::generic) add_all(with_pieces);
    if (folder.config.contains("added_tokens_decoder")) {
      add_all(listed_in_config(folder));
    } else {
      with_pieces.merge(listed_apart(folder, named));
      add_all(with_pieces);
    }
    for (const AddedToken& token : named.all()) {
      if (!by_text_.contains(token.text)) add(token, pieces.find(token.text).value_or(next_id_));
    }
    for (const auto& [role, token] : named.by_role) {
      if (!folder.is_plain_copy && by_text_.contains(token.text)) by_text_.at(token.text).special = true;
    }
  }

  std::vector<AddedToken> in_order() const {
    std::vector<AddedToken> tokens;
    tokens.reserve(by_text_.size());
    for (const auto& [text, token] : by_text_) tokens.push_back(token);
    std::ranges::stable_sort(tokens, {}, &AddedToken::id);
    return tokens;
  }

 private:
  using Listed = std::map<Token, AddedToken>;

  static Listed listed_in_config(const TokenizerFolder& folder) {
    Listed listed;
    folder.blaming("tokenizer_config.json", [&] {
      for (const auto& item : folder.config["added_tokens_decoder"].items()) {
        listed[token_id_from(SortedJson::parse(item.key()))] = added_token_from(item.value(), false);
      }
    });
    return listed;
  }

  static Listed listed_apart(const TokenizerFolder& folder, const SpecialTokens& named) {
    std::set<std::string> special;
    for (const AddedToken& token : named.all()) special.insert(token.text);
    const SortedJson ids = folder.json_or_empty("added_tokens.json");
    Listed listed;
    folder.blaming("added_tokens.json", [&] {
      for (const auto& item : ids.items()) {
        listed[token_id_from(item.value())] = added_token_from(item.key(), special.contains(item.key()));
      }
    });
    return listed;
  }

  void add_all(const Listed& listed) {
    for (const auto& [id, token] : listed) add(token, id);
  }

  /// Hugging Face's tokenizers library gives a new token the next free id, whichever is stated.
  void add(AddedToken token, Token stated) {
    if (token.text.empty()) return;
    token.id = keeps_ids_ ? stated : known_or_next_id(token.text);
    next_id_ = std::max(next_id_, token.id + 1);
    by_text_.insert_or_assign(token.text, token);
  }

  Token known_or_next_id(const std::string& text) const {
    if (by_text_.contains(text)) return by_text_.at(text).id;
    return pieces_.find(text).value_or(next_id_);
  }

  const PieceIds& pieces_;
  bool keeps_ids_;
  Token next_id_;
  std::map<std::string, AddedToken> by_text_;
};

}  // namespace maskattn::detail
