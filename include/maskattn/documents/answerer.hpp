// Answers each query with one search, and searches again where the default length limit ended an output too soon.
#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/core/function_ref.hpp"
#include "maskattn/corpus/text_codec.hpp"
#include "maskattn/documents/joining.hpp"
#include "maskattn/documents/text_stream.hpp"

namespace maskattn::detail {

/// Whether most of the second half repeats what came before it. The longer the output, the longer a repeat must be.
inline bool is_loop(const Tokens& output) {
  const Index length = std::ssize(output);
  const Index run = std::clamp<Index>(length / 8, 3, 12);
  std::set<Tokens> seen;
  Index repeats = 0;
  for (Index end = run; end <= length; ++end) {
    const bool is_new = seen.emplace(output.begin() + end - run, output.begin() + end).second;
    if (!is_new && end > length / 2) ++repeats;
  }
  return repeats > length / 4;
}

/// A model's search: all that it finishes with for each request, best first.
using SearchAll = FunctionRef<std::vector<std::vector<Hypothesis>>(std::span<const Request>)>;

class Answerer {
 public:
  /// It borrows `search_all`, and the options that this searches by.
  Answerer(TextCodec codec, SearchAll search_all, const SearchOptions& search)
      : codec_(std::move(codec)), search_all_(search_all), search_(&search) {}

  const SearchOptions& search() const { return *search_; }
  const TextCodec& codec() const { return codec_; }

  /// Calls `take(i, translations)` for each query in turn. They are at most `most`, and differ unless they are samples.
  /// Only a language model's queries may have an `on_text`.
  void answer(std::span<const Query> queries, Index most, FunctionRef<void(std::size_t, Translations)> take) const {
    constexpr std::size_t window = 2048;  // which bounds the memory for hypotheses
    for (std::size_t first = 0; first < queries.size(); first += window) {
      std::vector<TextCodec::Prepared> prepared;
      std::vector<Request> requests;
      std::map<std::size_t, TextStream> streams;  // by query
      for (std::size_t i = first; i < std::min(first + window, queries.size()); ++i) {
        if (!is_searched(prepared.emplace_back(prepare(queries[i])))) continue;
        Request& request = requests.emplace_back(prepared.back().request);
        if (!queries[i].on_text) continue;
        TextStream& stream = streams.try_emplace(i, codec_, queries[i], request).first->second;
        if (search_->follows_one_output() && request.terms.empty()) {
          request.on_token = [&stream](Token token) { return stream.add(token); };
        }
      }
      std::vector<Outputs> found = search_to_the_end(std::move(requests));
      auto outputs = found.begin();
      for (std::size_t i = first; const TextCodec::Prepared& each : prepared) {
        Translations list = is_searched(each) ? in_words(queries[i], each, std::move(*outputs++), most)
                                              : Translations{{.error = each.error}};
        if (streams.contains(i)) streams.at(i).finish(list.front().text);
        take(i++, std::move(list));
      }
    }
  }

 private:
  using Outputs = std::vector<Hypothesis>;

  TextCodec::Prepared prepare(const Query& query) const {
    TextCodec::Prepared prepared = codec_.request(query, search_->max_length);
    if (codec_.objective() != Objective::lm || !prepared.error.empty()) return prepared;
    const Index prompt = std::ssize(prompt_of(prepared.request.source, codec_.config()));
    if (search_->leaves_room_after(prompt)) return prepared;
    return {.error = concat("it has ", prompt, " tokens, which leave no room within setting max_total, ",
                            search_->max_total, ". Setting max_length takes the place of that")};
  }

  bool is_searched(const TextCodec::Prepared& query) const { return query.error.empty() || codec_.parses(); }

  /// Whether the limit is only a guess from the source's length. A continuation has no end to wait for.
  bool limit_is_a_guess() const {
    return search_->max_length == 0 && codec_.objective() != Objective::lm && !codec_.parses();
  }

  /// Four times the limit that cut an output short, or 0 if none did or there is no more room. Any output counts,
  /// since the cut costs it score, and so it may be the best only once it is whole.
  Index wider_limit(const Request& request, const Outputs& outputs) const {
    const auto is_cut_short = [](const Hypothesis& output) { return output.truncated && !is_loop(output.tokens); };
    const auto cut = std::ranges::find_if(outputs, is_cut_short);
    if (cut == outputs.end()) return 0;
    const Index reached = std::max(request.max_length, std::ssize(cut->tokens) + 1);
    const Index widest = std::min(codec_.max_positions(), std::max<Index>(1024, 8 * std::ssize(request.source)));
    return reached < widest ? std::min(4 * reached, widest) : 0;
  }

  std::vector<Outputs> search_to_the_end(std::vector<Request> requests) const {
    std::vector<Outputs> found = search_all_(requests);
    std::vector<std::size_t> places;
    std::vector<Request> again;
    for (std::size_t i = 0; i < requests.size() && limit_is_a_guess(); ++i) {
      requests[i].max_length = wider_limit(requests[i], found[i]);
      if (requests[i].max_length == 0) continue;
      places.push_back(i);
      again.push_back(std::move(requests[i]));
    }
    if (again.empty()) return found;
    for (auto place = places.begin(); Outputs & longer : search_to_the_end(std::move(again))) {
      const bool only_loops = longer.front().truncated && is_loop(longer.front().tokens);
      if (!only_loops || found[*place].front().truncated) found[*place] = std::move(longer);
      ++place;
    }
    return found;
  }

  Translations in_words(const Query& query, const TextCodec::Prepared& prepared, Outputs outputs, Index most) const {
    Translations list;
    std::set<std::string> texts;
    for (Hypothesis& output : outputs) {
      if (std::ssize(list) == most) break;
      Translation next = codec_.translation(query, prepared.request, std::move(output));
      if (!texts.insert(next.text).second && !search_->sample) continue;
      next.dropped_tokens = prepared.dropped;
      next.error = prepared.error;
      next.loops = next.hypothesis.truncated && is_loop(next.hypothesis.tokens);
      if (next.hypothesis.truncated && !next.loops && limit_is_a_guess()) {
        next.error = concat("its output had not ended after ", next.hypothesis.tokens.size(), " tokens");
      }
      list.push_back(std::move(next));
    }
    return list;
  }

  TextCodec codec_;
  SearchAll search_all_;
  const SearchOptions* search_;
};

}  // namespace maskattn::detail
