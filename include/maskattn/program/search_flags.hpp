// The flags of beam search, sampling and Mask-Predict.
#pragma once

#include <CLI/CLI.hpp>
#include <string>
#include <vector>

#include "maskattn/corpus/banned_words.hpp"
#include "maskattn/pipeline/any_model.hpp"
#include "maskattn/program/flags.hpp"

namespace maskattn::detail::cli {

inline constexpr const char* search_group = "Beam search and sampling";

inline void add_search_flags(CLI::App& command, SettingFlags& settings) {
  CLI::Option* beam = settings.add(command, "--beam", "Beam width; 1 is greedy",
                                   {"sample=false", "temperature=1", "top_k=0", "top_p=1", "min_p=0"});
  beam->group(search_group);
  settings.add(command, "--length-exponent", "Higher favours longer output")->group(search_group)->type_name("X");
  settings.add(command, "--length-penalty", "power or gnmt")->group(search_group)->type_name("NAME");
  settings.add(command, "--no-repeat", "Let no run of this many tokens come twice")->group(search_group);
  settings.add(command, "--repetition-penalty", "Above 1, tokens that the output has are less likely")
      ->group(search_group)
      ->type_name("X");
  for (CLI::Option* option :
       {settings.add_switch(command, "--sample", "Draw each token", {"sample=true"}),
        settings.add(command, "--temperature", "Sample, with the logits divided by this", {"sample=true"})
            ->type_name("X"),
        settings.add(command, "--top-k", "Sample among the likeliest tokens", {"sample=true"}),
        settings.add(command, "--top-p", "Sample among the fewest that hold this share", {"sample=true"})
            ->type_name("X"),
        settings
            .add(command, "--min-p", "Sample among those with this share of the best one's chance", {"sample=true"})
            ->type_name("X")}) {
    option->group(search_group)->excludes(beam);
  }
  settings.add_as(command, "--seed", "sample_seed", "Of sampling")->group(search_group);
  settings.add(command, "--passes", "Passes over the whole output")->group("Mask-Predict");
  settings.add(command, "--length-beam", "Lengths to try")->group("Mask-Predict");
}

/// The flags whose text becomes token ids, once the model is loaded. They add to the model's own lists.
class WordFlags {
 public:
  void declare(CLI::App& command) {
    const auto repeated = [&](const char* flag, auto& values, const char* type, const char* help) {
      command.add_option(flag, values, help)->group(search_group)->type_name(type)->allow_extra_args(false);
    };
    repeated("--ban", banned_, "WORD", "No output holds this word or phrase; may be repeated");
    repeated("--end-token", end_texts_, "TEXT", "This token ends an output too; may be repeated");
    repeated("--end-token-id", end_ids_, "N", "The same, by its id");
  }

  void apply(AnyModel& model) const {
    const bool any = !banned_.empty() || !end_texts_.empty() || !end_ids_.empty();
    from_flags([&] {
      require(!any || model.objective() != Objective::cmlm, "this is ", in_words(Objective::cmlm),
              ", but --ban and --end-token need an autoregressive one");
      SearchOptions& search = model.search;
      ban_words(search, model.vocabulary, banned_);
      add_end_tokens(search, model.vocabulary, end_texts_);
      search.end_tokens.insert(search.end_tokens.end(), end_ids_.begin(), end_ids_.end());
      check_token_ids(search, model.config().vocabulary);
    });
  }

 private:
  std::vector<std::string> banned_;
  std::vector<std::string> end_texts_;
  Tokens end_ids_;
};

}  // namespace maskattn::detail::cli
