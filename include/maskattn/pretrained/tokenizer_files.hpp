// Reads the tokenizer files of T5, BART and Marian.
#pragma once

#include <algorithm>
#include <filesystem>
#include <map>
#include <memory>
#include <nlohmann/json.hpp>
#include <sstream>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "maskattn/files/files.hpp"
#include "maskattn/tokenizers/byte_bpe.hpp"
#include "maskattn/tokenizers/sentencepiece.hpp"

namespace maskattn::detail {

inline std::string from_base64(std::string_view text) {
  constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string bytes;
  for (unsigned bits = 0, count = 0; const char digit : text.substr(0, text.find('='))) {
    require(digits.find(digit) != std::string_view::npos, "a table is not in base64");
    bits = (bits & 0xFFU) << 6U | static_cast<unsigned>(digits.find(digit));
    count += 6;
    if (count < 8) continue;
    count -= 8;
    bytes += static_cast<char>(bits >> count);
  }
  return bytes;
}

/// Throws if a tokenizer that is saved in this folder would be read back with files that are not its own.
inline void require_no_other_tokenizer(const std::filesystem::path& folder,
                                       const std::map<std::string, std::string>& own) {
  for (const char* name : {"added_tokens.json", "tokenizer_config.json", "spiece.model", "merges.txt"}) {
    std::error_code ignored;
    require(own.contains(name) || !std::filesystem::exists(folder / name, ignored), (folder / name).string(),
            ": belongs to another tokenizer, and would be read with this model's. Choose another folder");
  }
}

/// Prefers a family's own files, as they are quicker to read than tokenizer.json.
class TokenizerReader {
 public:
  /// `size` is the model's number of tokens.
  static std::shared_ptr<const Tokenizer> read(const std::filesystem::path& folder, Subwords family, int size) {
    TokenizerReader reader(folder, family, size);
    if (family == Subwords::t5) reader.read_t5();
    if (family == Subwords::bart) reader.read_bart();
    if (family == Subwords::marian) reader.read_marian();
    reader.read_additions();
    const Index count = std::ssize(reader.ids_);  // which often differs a little
    require(count <= 2 * Index{size} && size <= 2 * count, folder.string(), ": the tokenizer has ", count,
            " pieces and the model ", size, ", so they do not belong together");
    return std::make_shared<PieceTable>(std::move(reader.facts_), std::move(reader.segmenter_), std::move(reader.ids_),
                                        std::move(reader.added_), reader.clean_up_spaces_);
  }

 private:
  using SortedJson = nlohmann::json;  ///< Keeping the order of 50,000 keys would take quadratic time.

  TokenizerReader(std::filesystem::path folder, Subwords family, int size)
      : folder_(std::move(folder)), facts_{.size = size, .family = family} {
    if (!has("tokenizer_config.json")) return;
    with_json("tokenizer_config.json", [&](const SortedJson& json) {
      const auto is_set = [&](const char* key) { return json.value(key, SortedJson()) == true; };
      clean_up_spaces_ = is_set("clean_up_tokenization_spaces");
      adds_space_ = is_set("add_prefix_space");
      extra_ids_ = json.value("extra_ids", extra_ids_);
      require(!is_set("separate_vocabs"), "separate_vocabs is true, and a vocabulary for each side is not supported");
    });
  }

  void read_t5() {
    const SentencePiece model =
        needs_tokenizer_json({"spiece.model"}) ? unigram_from_json() : sentencepiece("spiece.model");
    ids_.reserve(model->GetPieceSize());
    for (Token id = 0; id < model->GetPieceSize(); ++id) {
      const std::string piece(model->IdToPiece(id));
      ids_[piece] = id;
      if (model->IsControl(id) || model->IsUnknown(id)) added_.push_back({piece, id});
    }
    facts_.unknown = model->unk_id();
    const bool listed = ids_.contains("<extra_id_0>");
    for (Token i = 0; i < std::min(extra_ids_, facts_.size) && !listed; ++i) {
      added_.push_back(
          {concat("<extra_id_", i, '>'), model->GetPieceSize() + std::min(extra_ids_, facts_.size) - 1 - i});
    }
    segmenter_ = std::make_unique<SentencePieceSegmenter>(model, model, false);
  }

  SentencePiece unigram_from_json() {
    std::string model;
    with_json("tokenizer.json", [&](const SortedJson& json) {
      require(json.at("model").value("byte_fallback", SortedJson()) != true, "byte_fallback is not supported");
      for (const SortedJson& step : steps_of(json.at("normalizer"), "normalizers")) {
        const std::string type = step.at("type");
        require(type == "Precompiled" || type == "Strip" || type == "Replace", "the normalizer ", type,
                " is not supported");
      }
      std::vector<ScoredPiece> pieces;
      for (const SortedJson& entry : json.at("model").at("vocab")) pieces.push_back({entry.at(0), entry.at(1)});
      for (const SortedJson& token : json.at("added_tokens")) {
        add(token, token.at("id"));
        if (added_.back().special && added_.back().id < std::ssize(pieces))
          pieces[added_.back().id].type = PieceType::control;
      }
      const Token unknown = id_from(json.at("model").at("unk_id"));
      require(unknown < std::ssize(pieces), "unk_id lies outside the vocabulary");
      pieces[unknown].type = PieceType::unknown;
      model = unigram_model(pieces, from_base64(value_in(json.at("normalizer"), "normalizers", "precompiled_charsmap")),
                            value_in(json.at("pre_tokenizer"), "pretokenizers", "prepend_scheme") != "never");
    });
    return {model, (folder_ / "tokenizer.json").string()};
  }

  /// A stage of tokenizer.json is null, one step, or has a `list` of them.
  static SortedJson steps_of(const SortedJson& stage, const char* list) {
    if (stage.is_null()) return SortedJson::array();
    return stage.contains(list) ? stage[list] : SortedJson::array({stage});
  }

  static std::string value_in(const SortedJson& stage, const char* list, const char* key) {
    for (const SortedJson& step : steps_of(stage, list)) {
      if (step.contains(key)) return step[key].get<std::string>();
    }
    return {};
  }

  void read_bart() {
    std::vector<std::string> merges;
    if (needs_tokenizer_json({"vocab.json", "merges.txt"})) {
      with_json("tokenizer.json", [&](const SortedJson& json) {
        read_ids(json.at("model").at("vocab"));
        for (const SortedJson& merge : json.at("model").at("merges")) {
          merges.push_back(merge.is_string() ? merge.get<std::string>()
                                             : merge.at(0).get<std::string>() + ' ' + merge.at(1).get<std::string>());
        }
        for (const SortedJson& token : json.at("added_tokens")) add(token, token.at("id"));
      });
    } else {
      with_json("vocab.json", [&](const SortedJson& json) { read_ids(json); });
      merges = read_merges();
      add_special("<mask>", true);
    }
    for (const char* piece : {"<s>", "</s>", "<pad>", "<unk>"}) add_special(piece);
    facts_.unknown = required_id("<unk>");
    facts_.opening = {required_id("<s>")};
    segmenter_ = std::make_unique<ByteBpe>(merges, adds_space_);
  }

  /// Each must join two pieces into a third, which tells a damaged file from a good one.
  std::vector<std::string> read_merges() {
    std::vector<std::string> merges;
    std::istringstream lines(replace_all(replace_all(read_and_keep("merges.txt"), "\r\n", "\n"), "\r", "\n"));
    Index number = 0;
    for (std::string line; std::getline(lines, line);) {
      if ((++number == 1 && line.find("#version") != std::string::npos) || is_blank(line)) continue;
      const auto pair = split_words(line);
      require(pair.size() == 2 && ids_.contains(concat(pair[0], pair[1])), (folder_ / "merges.txt").string(), ':',
              number, ": is not two pieces that make one of vocab.json");
      merges.push_back(std::string(pair[0]).append(" ").append(pair[1]));
    }
    require(256 + 2 * merges.size() >= ids_.size(), (folder_ / "merges.txt").string(), ": is cut short, with ",
            merges.size(), " merges for the ", ids_.size(), " pieces of vocab.json");
    return merges;
  }

  void read_marian() {
    segmenter_ =
        std::make_unique<SentencePieceSegmenter>(sentencepiece("source.spm"), sentencepiece("target.spm"), true);
    with_json("vocab.json", [&](const SortedJson& json) { read_ids(json); });
    for (const char* piece : {"</s>", "<pad>", "<unk>"}) add_special(piece);
    facts_.unknown = required_id("<unk>");
  }

  /// Tokens that were added later, as in fine-tuning.
  void read_additions() {
    if (has("added_tokens.json")) {
      with_json("added_tokens.json", [&](const SortedJson& json) {
        for (const auto& item : json.items()) {
          if (std::ranges::count(added_, item.key(), &AddedToken::text) == 0)
            added_.push_back({item.key(), id_from(item.value()), false});
        }
      });
    }
    if (!has("tokenizer_config.json")) return;
    with_json("tokenizer_config.json", [&](const SortedJson& json) {
      const SortedJson listed = json.value("added_tokens_decoder", SortedJson());
      for (const auto& item : listed.items()) add(item.value(), SortedJson::parse(item.key()));
    });
  }

  void read_ids(const SortedJson& table) {
    require(table.is_object(), "the vocabulary is not an object of pieces and their ids");
    for (const auto& item : table.items()) ids_[item.key()] = id_from(item.value());
  }

  static Token id_from(const SortedJson& id) {
    require(id.is_number_unsigned() && id < 1'000'000'000, "an id is not a whole number from 0 up");
    return id.get<Token>();
  }

  Token required_id(const std::string& piece) const {
    require(ids_.contains(piece) && ids_.at(piece) < facts_.size, folder_.string(), ": the vocabulary has no ", piece);
    return ids_.at(piece);
  }

  void add(const SortedJson& token, const SortedJson& id) {
    added_.push_back({token.at("content"), id_from(id), token.value("special", false), token.value("lstrip", false),
                      token.value("rstrip", false)});
  }

  void add_special(const std::string& piece, bool takes_space_before = false) {
    if (ids_.contains(piece)) added_.push_back({piece, ids_.at(piece), true, takes_space_before});
  }

  bool has(const std::string& name) const {
    std::error_code ignored;
    return std::filesystem::exists(folder_ / name, ignored);
  }

  /// Whether one of these files is missing, so that tokenizer.json must be read instead.
  bool needs_tokenizer_json(const std::vector<std::string>& own) const {
    const auto missing = std::ranges::find_if_not(own, [&](const std::string& name) { return has(name); });
    if (missing == own.end()) return false;
    require(has("tokenizer.json"), folder_.string(), ": has no tokenizer: neither ", *missing, " nor tokenizer.json");
    return true;
  }

  /// Reads a file, and keeps its bytes to be saved with the model.
  const std::string& read_and_keep(const std::string& name) {
    if (!facts_.files.contains(name)) facts_.files[name] = read_model_file(folder_ / name);
    return facts_.files[name];
  }

  SentencePiece sentencepiece(const std::string& name) { return {read_and_keep(name), (folder_ / name).string()}; }

  /// Parses a file and calls `use` on it. Any error is prefixed with the file's name.
  template <class Use>
  void with_json(const std::string& name, const Use& use) {
    const std::string& bytes = read_and_keep(name);
    const auto shallow = [](int depth, SortedJson::parse_event_t /*event*/, const SortedJson& /*parsed*/) {
      require(depth <= 64, "is nested too deeply");
      return true;
    };
    try {
      use(SortedJson::parse(bytes, shallow));
    } catch (const SortedJson::exception& error) {
      const std::string_view cause = error.what();
      fail((folder_ / name).string(), ": is damaged: ", replace_invalid_utf8(cause.substr(cause.find(' ') + 1, 200)));
    } catch (const Error& error) {
      fail((folder_ / name).string(), ": ", error.what());
    }
  }

  std::filesystem::path folder_;
  Tokenizer::Facts facts_;
  std::unique_ptr<const Segmenter> segmenter_;
  PieceIds ids_;
  std::vector<AddedToken> added_;
  bool clean_up_spaces_ = false;
  bool adds_space_ = false;
  Token extra_ids_ = 100;
};

}  // namespace maskattn::detail
