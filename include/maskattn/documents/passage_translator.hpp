// Translates passages so that nothing of them is lost: with stand-ins for their spans, or if need be in smaller parts.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "maskattn/core/random.hpp"
#include "maskattn/documents/answerer.hpp"
#include "maskattn/documents/legibility.hpp"
#include "maskattn/documents/stand_ins.hpp"

namespace maskattn::detail {

class PassageTranslator {
 public:
  struct Job {
    Passage passage;
    std::string_view instruction{};  ///< Goes before each part, as T5's task or Marian's language code does.
    std::string prefix{};
    std::vector<std::string> terms{};
    std::uint64_t id = 0;
    std::vector<Passage> parts{};  ///< For `translate_in_parts`.
    bool untranslated = false;     ///< It has words that are in none of them.
  };

  /// It borrows its arguments.
  PassageTranslator(const Answerer& answerer, const Legibility& legibility)
      : answerer_(&answerer), legibility_(&legibility), search_(&answerer.search()) {}

  /// The parts of all the jobs are searched together.
  std::vector<Translations> translate_in_parts(const std::vector<Job>& jobs) const {
    std::vector<Job> smaller;
    for (const Job& job : jobs) {
      for (std::size_t i = 0; i < job.parts.size(); ++i) {
        smaller.push_back(
            {job.parts[i], job.instruction, i == 0 ? job.prefix : "", {}, i == 0 ? job.id : Rng(job.id).bits(i)});
      }
      place_terms(job.terms, std::span(smaller).last(job.parts.size()));
    }
    const std::vector<Translations> found = translate(smaller);
    const auto join = search_->sample ? joined_samples : joined_n_best;
    std::vector<Translations> results;
    for (std::span rest(found); const Job& job : jobs) {
      results.push_back(join(job.passage, job.parts, rest.first(job.parts.size()), search_->n_best));
      if (job.parts.empty()) results.back().front().missing_terms = job.terms;
      for (Translation& each : results.back()) each.untranslated = each.untranslated || job.untranslated;
      rest = rest.subspan(job.parts.size());
    }
    return results;
  }

 private:
  using Places = std::vector<std::size_t>;

  /// Gives each required term to the part whose translation it costs the least probability.
  void place_terms(const std::vector<std::string>& terms, std::span<Job> parts) const {
    if (terms.empty() || parts.empty()) return;
    if (parts.size() == 1) {
      parts[0].terms = terms;
      return;
    }
    std::vector<Job> trials(parts.begin(), parts.end());
    const std::vector<Translations> free = translate(trials);
    for (const std::string& term : terms) {
      for (Job& trial : trials) trial.terms = {term};
      std::vector<double> costs;
      for (const Translations& forced : translate(trials)) {
        const double cost = free[costs.size()][0].hypothesis.log_probability - forced[0].hypothesis.log_probability;
        costs.push_back(forced[0].missing_terms.empty() ? cost : std::numeric_limits<double>::infinity());
      }
      parts[std::ranges::min_element(costs) - costs.begin()].terms.push_back(term);
    }
  }

  std::vector<Translations> translate(const std::vector<Job>& jobs) const {
    std::vector<Translations> results(jobs.size());  // empty until one has kept its spans, or has an error
    for (const StandInStyle style : {StandInStyle::natural, StandInStyle::brackets, StandInStyle::numbers}) {
      attempt(jobs, style, results);
    }
    Places places;
    std::vector<Job> divided;
    for (std::size_t i = 0; i < jobs.size(); ++i) {
      if (!results[i].empty() && results[i].front().error.empty()) continue;
      Job job = jobs[i];
      job.parts = results[i].empty() ? between_spans(job.passage) : Outline(job.passage).halves();
      if (!results[i].empty() && job.parts.size() < 2) continue;  // so the error stands
      places.push_back(i);
      divided.push_back(std::move(job));
    }
    if (divided.empty()) return results;
    for (auto place = places.begin(); Translations & list : translate_in_parts(divided)) {
      for (Translation& each : list) each.in_parts = true;
      results[*place++] = std::move(list);
    }
    return results;
  }

  StandIns stand_ins(const Job& job, StandInStyle style) const {
    return {job.passage, style, [&](std::string_view text) { return legibility_->survives(text); }};
  }

  /// Searches for the jobs that have no result yet.
  void attempt(const std::vector<Job>& jobs, StandInStyle style, std::vector<Translations>& results) const {
    Places places;
    std::vector<Query> queries;
    bool has_spans = false;
    for (std::size_t i = 0; i < jobs.size(); ++i) {
      if (!results[i].empty()) continue;
      const Job& job = jobs[i];
      Query query = stand_ins(job, style).query(job.prefix, job.terms, job.id);
      if (style == StandInStyle::brackets && query.text == stand_ins(job, StandInStyle::natural).source()) continue;
      query.text.insert(0, job.instruction);
      places.push_back(i);
      queries.push_back(std::move(query));
      has_spans = has_spans || !job.passage.spans.empty();
    }
    // A hypothesis further down may have kept what the best has dropped.
    const Index most = has_spans ? std::max(search_->beam, search_->n_best) : search_->n_best;
    answerer_->answer(queries, most, [&](std::size_t k, Translations list) {
      results[places[k]] = with_spans(jobs[places[k]], style, std::move(list));
    });
  }

  /// Those of the translations that have kept every span, with the spans put back.
  Translations with_spans(const Job& job, StandInStyle style, Translations list) const {
    if (!list.front().error.empty()) return {list.front()};
    const StandIns used = stand_ins(job, style);
    Translations kept;
    for (Translation& each : list) {
      const bool is_complete = used.restore(each);
      const bool cut_as_asked = each.dropped_tokens > 0 || (each.hypothesis.truncated && !each.loops);
      if ((!is_complete && !cut_as_asked) || std::ssize(kept) == search_->n_best) continue;
      each.untranslated = is_blank(each.text);
      if (each.untranslated) each.text = job.passage.text;
      kept.push_back(std::move(each));
    }
    return kept;
  }

  const Answerer* answerer_;
  const Legibility* legibility_;
  const SearchOptions* search_;
};

}  // namespace maskattn::detail
