// A run's text on its way to a vocabulary and to examples. Files pass in parts, and what they give is cached.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include "maskattn/corpus/cache_key.hpp"
#include "maskattn/corpus/label_counts.hpp"
#include "maskattn/corpus/labelled_text.hpp"
#include "maskattn/corpus/overlap.hpp"
#include "maskattn/corpus/pair_survey.hpp"
#include "maskattn/corpus/shift.hpp"
#include "maskattn/corpus/token_cache.hpp"
#include "maskattn/distributed/ranks.hpp"
#include "maskattn/pipeline/recipe.hpp"
#include "maskattn/text/settings.hpp"

namespace maskattn::detail {

class TrainingText {
 public:
  /// Of `text` and `files` one is empty. Only files are cached, and only given a folder.
  TrainingText(const ParallelText& text, const CorpusFiles& files, const std::filesystem::path& cache, Warn note)
      : text_(text), note_(std::move(note)) {
    if (files.empty()) return;
    require(text.sources.empty(), "TrainingRun: give a corpus as text or as files, not both");
    files_.emplace(files, cache);
    cache_ = cache;
  }
  TrainingText(const ParallelText&&, const CorpusFiles&, const std::filesystem::path&, Warn) = delete;

  bool given() const { return files_ || !text_.sources.empty() || !text_.source_name.empty(); }

  void drain_pipes() {
    if (files_) files_->copy_pipes();
  }

  /// Goes through the text, unless it has already. Any fault of its files shows here.
  void survey() {
    if (!key_.empty()) return;
    CacheKey key;
    PairSurvey pairs;
    ShiftFinder lengths;
    for_each_part([&](const ParallelText& part) {
      key.add_text(part);
      pairs.add(part);
      lengths.add(part);
      overlap_.add_training(part);
      names_ = {part.source_name, part.target_name};
      pairs_ += part.sources.size();
      bytes_ += VocabularySample::bytes_of(part);
    });
    key_ = key.text();
    facts_ = pairs.facts();
    if (const auto shift = lengths.find()) note_(in_words(*shift));
    if (const std::string shared = overlap_.note(); !shared.empty()) note_(shared);
  }

  /// Makes the survey look for that text's pairs in this one.
  void compare_with(TrainingText& validation) {
    if (!validation.given() || follows_) return;
    validation.for_each_part([&](const ParallelText& part) { overlap_.add_validation(part); });
  }

  const PairFacts& facts() {
    survey();
    return facts_;
  }

  /// Every character of the text, and of the prefix that its sources get.
  const std::set<char32_t>& characters(std::string_view prefix) {
    if (follows_) return characters_;
    const auto add = [&](std::string_view line) {
      for (std::size_t at = 0; at < line.size();) characters_.insert(next_character(line, at));
    };
    add(replace_invalid_utf8(prefix));
    for_each_part([&](const ParallelText& part) {
      std::ranges::for_each(part.sources, add);
      std::ranges::for_each(part.targets, add);
    });
    return characters_;
  }

  /// Every label in the targets. Throws if they cannot be a classifier's.
  const std::set<std::string>& labels(Objective objective) {
    if (follows_) return labels_;
    survey();
    LabelCounts counts(objective);
    for_each_part([&](const ParallelText& part) { counts.add(part); });
    return labels_ = counts.checked(names_.target_name, note_);
  }

  ParallelText whole() {
    ParallelText all;
    for_each_part([&](const ParallelText& part) {
      const auto append = [](auto& to, const auto& from) { to.insert(to.end(), from.begin(), from.end()); };
      append(all.sources, part.sources);
      append(all.targets, part.targets);
      append(all.source_trees, part.source_trees);
    });
    return all;
  }

  /// Rank 0 calls this once it has filled the cache, and the others before they begin. They then read only the cache.
  void share(Ranks& ranks) {
    auto findings =
        std::tie(key_, facts_.parallel_sentences, facts_.punctuated, facts_.keep_spans, characters_, labels_);
    std::string message = cache_.empty() ? "" : Json(findings).dump();
    ranks.broadcast(message);
    if (ranks.place().rank == 0 || message.empty()) return;
    findings = Json::parse(message)
                   .get<std::tuple<std::string, bool, bool, bool, std::set<char32_t>, std::set<std::string>>>();
    follows_ = true;
  }

  Vocabulary vocabulary(const Recipe& recipe) {
    const std::string kind = setting_to_json(recipe.subwords);
    require(!is_pretrained(recipe.subwords), "setting subwords is ", kind,
            ", which is not learned but comes with a pretrained model; give that as the init");
    survey();
    VocabularyOptions options{static_cast<int>(recipe.model.vocabulary), kind};
    const auto path = cached("vocabulary-", CacheKey().add(options.size, kind, recipe.text.tags), ".safetensors");
    if (auto found = from_cache(path, read_vocabulary)) return std::move(*found);

    if (is_large()) note_(concat("learning a vocabulary from ", names_.name()));
    VocabularySample sample(bytes_);
    std::set<std::string> symbols;
    for_each_part([&](const ParallelText& part) {
      sample.add(part);
      add_tree_symbols(symbols, part.target_trees, recipe.text);
    });
    options.symbols.assign(symbols.begin(), symbols.end());
    auto learned = Access::make<Vocabulary>(sample, options, names_.name());
    if (path.empty()) return learned;
    write_vocabulary(path, learned);
    return learned;
  }

  /// Warns of the pairs that are cut or left out, even if they come from the cache. Throws if more than a share of
  /// `max_left_out` are too long.
  EncodedCorpus examples(const TextCodec& codec, const Recipe& recipe, ForEach for_each, double max_left_out = 1) {
    survey();
    const auto encode = [&](CorpusEncoder::Sink sink) {
      if (is_large()) note_(concat("tokenising ", pairs_, " lines of ", names_.name()));
      CorpusEncoder encoder(codec, Purpose::training, for_each);
      std::optional<LabelledText> labelled;
      if (is_encoder(recipe.objective))
        labelled.emplace(EncoderCodec(codec.vocabulary(), recipe.text, recipe.model), recipe.model.head);
      CacheKey key;
      for_each_part([&](const ParallelText& part) {
        key.add_text(part);
        const bool has_answers = codec.is_pretrained_language_model() && part.target_count() > 0;
        if (labelled) {
          labelled->add(part, sink, for_each);
        } else if (recipe.objective == Objective::lm && !has_answers) {
          encoder.add_text(part, sink);
        } else {
          encoder.add_pairs(part, sink);
        }
      });
      encoder.finish(sink);
      require(key.text() == key_, names_.name(), ": changed while it was being read");
      return labelled ? labelled->problems : encoder.problems;
    };
    EncodedCorpus corpus = cache_.empty() ? encode_in_memory(encode) : through_cache(key_of(codec, recipe), encode);
    corpus.problems.require_few_too_long(names_, codec, corpus.examples.size(), max_left_out);
    corpus.problems.report(names_, codec, note_);
    require(corpus.examples.size() > 0 || recipe.objective != Objective::lm, names_.source_name, ": has no text");
    require(corpus.examples.size() > 0, names_.name(), ": none of the ", pairs_, " pairs can be used");
    return corpus;
  }

 private:
  std::string in_words(const Shift& shift) const {
    return concat(names_.name(), ": seem out of step from about pair ", shift.first + 1,
                  ". By their lengths, the targets there belong to the sources ", std::abs(shift.by),
                  std::abs(shift.by) == 1 ? " line " : " lines ", shift.by > 0 ? "further down" : "further up");
  }

  bool is_large() const { return bytes_ > VocabularySample::default_budget; }

  void for_each_part(VisitPart visit) {
    if (files_) {
      files_->for_each_part(visit, note_);
    } else {
      visit(text_);
    }
  }

  static CacheKey key_of(const TextCodec& codec, const Recipe& recipe) {
    CacheKey key;
    for (const auto& file : codec.vocabulary().files()) key.add(file.first, file.second);
    const TextOptions& text = recipe.text;
    if (codec.is_pretrained_language_model()) key.add(text.chat, text.system, recipe.model.end_token);
    if (is_encoder(recipe.objective)) key.add(Json(recipe.model.head.labels).dump(), text.window, text.lower_case);
    return key.add(text.max_source_length, text.context, text.tags, text.tree_neighbours, text.source_prefix,
                   text.truncate, recipe.model.max_positions, codec.needs_trees(), detail::in_words(recipe.objective));
  }

  /// Empty without a cache.
  std::filesystem::path cached(const char* kind, CacheKey key, const char* ending) const {
    return cache_.empty() ? cache_ : cache_ / concat(kind, key.add(key_, token_cache_version).text(), ending);
  }

  EncodedCorpus through_cache(const CacheKey& key, Encode encode) const {
    const std::filesystem::path path = cached("tokens-", key, ".safetensors");
    if (auto found = from_cache(path, TokenFile::open)) return std::move(*found);
    encode_to_file(path, encode);
    return TokenFile::open(path);
  }

  /// Nothing if the file is absent or damaged, and so has to be made.
  template <class T>
  std::optional<T> from_cache(const std::filesystem::path& path, T (&read)(const std::filesystem::path&)) const {
    if (file_exists(path)) {
      try {
        return read(path);
      } catch (const std::exception&) {
        if (follows_) throw;
        note_(path.string() + ": is damaged, so it is made again");
      }
    }
    require(!follows_, path.string(), ": rank 0 has not left this file here. All ranks need the same settings, and ",
            "the model's folder and the cache must be on a file system that they share");
    return std::nullopt;
  }

  // A cached vocabulary is a safetensors file for the sake of its checksum.
  static void write_vocabulary(const std::filesystem::path& path, const Vocabulary& words) {
    const std::string bytes = words.bytes();
    SafetensorsWriter file;
    file.add<std::uint8_t>("model", {std::ssize(bytes)}, {bytes.begin(), bytes.end()});
    create_folder(path.parent_path());
    file.save(path);
  }
  static Vocabulary read_vocabulary(const std::filesystem::path& path) {
    const auto bytes = SafetensorsReader(path).read<std::uint8_t>("model");
    return Access::make<Vocabulary>(std::string(bytes.begin(), bytes.end()), path.string());
  }

  const ParallelText& text_;
  std::optional<RereadableCorpus> files_;
  std::filesystem::path cache_;
  Warn note_;
  bool follows_ = false;

  // From the survey.
  std::string key_;
  ParallelText names_;
  std::size_t pairs_ = 0;
  std::size_t bytes_ = 0;
  PairFacts facts_;
  CorpusOverlap overlap_;
  std::set<char32_t> characters_;
  std::set<std::string> labels_;
};

}  // namespace maskattn::detail
