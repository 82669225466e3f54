// The flags that make a recipe, for `train` and `experiment`.
#pragma once

#include <optional>
#include <string>

#include "maskattn/pipeline/pending_run.hpp"
#include "maskattn/pipeline/run.hpp"
#include "maskattn/pipeline/saved_model.hpp"
#include "maskattn/program/flags.hpp"

namespace maskattn::detail::cli {

inline constexpr const char* stack_help = R"(A stack is a list such as dman,san,ffn, of:
  san, dman, ffn               plain attention, a learned mask, a feed-forward layer
  dman:fading                  dman with a mask that goes on fading beyond reach, at a learned rate
  forget                       the Forgetting Transformer's gate
  sman:N, sman:half, sman:root a band of radius N, T/2 or sqrt(T)/2, for T tokens
  alibi                        a penalty that grows with the offset
  t5                           a learned bias for each bucket of offsets
  gaussian                     a learned window for each query; the decoder gets san in its place
  gaussian:layer               the same, with one width for the sentence
  gaussian:fixed               the same, with a width of 10
  tree:N                       the words within N steps in a CoNLL-U source's tree; the decoder gets san
  tree:learned                 dman with a learned term for those steps; the decoder gets dman
  cross, ccan                  the decoder's cross-attention, plain or context-aware
  LOWER@N/UPPER                LOWER in the first N blocks and UPPER above, as in gaussian@3/san
  FIRST%N/OTHERS               FIRST in every N-th block, as in ModernBERT's san%3/sman:64
  +NAME                        a graft, which starts as the identity; --init marks new sublayers so itself
  c1, c2, c3, c4, c5           ffn,san,ffn; san,san,ffn; dman,dman,ffn; san,dman,ffn; dman,san,ffn
)";

inline void apply_config(Recipe& recipe, const Json& json, const std::filesystem::path& file) {
  if (json.contains("kind")) recipe.objective = ModelFolder::kind_of(json, file);
  read_settings(recipe, ModelFolder::without_header(json), file.string());
}

class RecipeFlags {
 public:
  void declare(CLI::App& command) {
    const auto path = [&](const char* flag, std::string& value, const char* help, const char* type = "FILE") {
      return command.add_option(flag, value, help)->type_name(type);
    };
    path("--init", init_, "Start from a saved or pretrained model; sublayers that it lacks are grafted", "MODEL");
    path("--task", task_, "Start with the prefix and search that the init has under this name", "NAME")
        ->needs("--init");
    path("--preset", preset_, "", "NAME")->description("One of " + listed_presets() + ". Default: tiny");
    path("--config", config_, "A JSON object of settings, which override the preset");
    settings_.add_set(command);
    settings_.add(command, "--objective", "What to learn: autoregressive, cmlm, lm, classifier or tagger")
        ->type_name("NAME");
    command.add_option("--cross", cross_, "The kind of cross-attention")->check(CLI::IsMember({"full", "ccan"}));
    settings_.add(command, "--stack", "Sublayers of both sides; see --help-all", {"decoder_stack="})->type_name("LIST");
    settings_.add(command, "--decoder-stack", "The decoder's; cross goes before the last")->type_name("LIST");
    settings_.add_switch(command, "--freeze", "Train only the grafted sublayers, and a classifier's head",
                         {"freeze=true"});
    settings_.add(command, "--source-prefix", "Put this before every source, now and later")->type_name("TEXT");
    settings_.add_switch(command, "--truncate", "Cut sources that are too long, now and later", {"truncate=true"});
    settings_.add(command, "--valid-metric", "A score of the outputs that validation reports too")
        ->type_name("bleu|chrf");
    settings_.add(command, "--steps", "Updates in all")
        ->excludes(settings_.add(command, "--epochs", "Passes over the data", {"steps=0"}));
    settings_.add(command, "--seed", "Of all randomness");
    settings_.add(command, "--save-every", "Steps between checkpoints");
    settings_.add(command, "--log-every", "Steps between reports");
    command.footer(std::string(stack_help) + "\nSettings for --set and --config, with the values of tiny:\n" +
                   list_settings(Recipe()));
  }

  /// A copy that has read `--config`, as `recipe` needs. That may be a pipe, so it is read only here.
  RecipeFlags with_config(const ReadOptions& options) const {
    RecipeFlags copy = *this;
    if (!config_.empty()) copy.config_json_ = read_json_object(config_, options);
    return copy;
  }

  /// Overrides the flags with a setting, a preset or a kind of cross-attention.
  void vary(const std::string& key, const std::string& value) {
    if (key == "preset") {
      preset_ = value;
    } else if (key == "cross") {
      require(value == "full" || value == "ccan", "cross is '", value, "', but must be full or ccan");
      cross_ = value;
    } else {
      if (key == "stack") settings_.imply("decoder_stack=");
      if (key == "epochs") settings_.give("steps=0");
      settings_.give(key + '=' + value);
    }
  }

  /// From the lowest priority to the highest: preset or resumed run, `--init`, `--config`, and the other flags.
  Recipe recipe(const ProgramDevice& device, const std::string& resumed = {}) const {
    const auto earlier = resumed.empty() || !preset_.empty() ? std::nullopt : recipe_to_resume(resumed);
    const bool resumes_recipe = earlier.has_value();
    Recipe made = earlier.value_or(Recipe());
    if (!resumes_recipe) {
      from_flags([&] { made = Recipe::preset(preset_.empty() ? "tiny" : preset_); });
      if (!init_.empty()) {
        Recipe saved = saved_recipe(init_);
        if (!task_.empty()) from_flags([&] { saved = saved_recipe(init_, task_); });
        made.inherit(saved);
        if (preset_.empty()) made.search = saved.search;
      }
    }
    // An init's decoder stays only if nothing is said of either stack.
    const ModelConfig inherited = made.model;
    if (!resumes_recipe && !init_.empty()) made.model.decoder_stack.clear();
    // The objective and `freeze` bring settings of their own, which lose to those that are given with them.
    Recipe asked = made;
    apply_config(asked, config_json_, config_);
    from_flags([&] { settings_.apply(asked); });
    if (!resumes_recipe && preset_.empty() && is_pretrained(made.subwords)) {
      made.training = fine_tuning(made.subwords, made.objective, asked.freeze);
    }
    made.set_objective(asked.objective);
    apply_config(made, config_json_, config_);
    made.set_objective(asked.objective);
    from_flags([&] {
      settings_.apply(made);
      const bool restacked = made.model.stack != inherited.stack || settings_.gave("stack");
      if (made.model.decoder_stack.empty() && !restacked && !settings_.gave("decoder_stack")) {
        made.model.decoder_stack = inherited.decoder_stack;
      }
      settings_.check_used(made.search, made.objective);
      for (const std::string& key : settings_.keys()) {
        require(has_two_sides(made.objective) || !key.starts_with("decoder_"),
                made.objective == Objective::lm ? "a language model" : "an encoder", " has one stack, so it takes no ",
                key, "; set stack and layers");
      }
      if (!cross_.empty()) made.set_cross(cross_ == "ccan" ? "cross:ccan" : "cross");
      made.spell_out_cross(device.sublayers);
      made.check();
      device.resolve(made.objective, made.model);  // throws if the stacks or their settings are wrong
    });
    return made;
  }

  bool trains_parser(const std::string& resumed = {}) const {
    if (const auto pending = resumed.empty() ? std::nullopt : PendingRun::read(resumed)) return pending->tree_targets;
    const std::string& from = !resumed.empty() && ModelFolder(resumed).has_checkpoint() ? resumed : init_;
    return from.empty() ? preset_ == "parser" : is_for_trees(SavedModel(from).vocabulary());
  }

  const std::string& init() const { return init_; }
  bool gave(const std::string& key) const { return settings_.gave(key); }

 private:
  std::string preset_;
  std::string config_;
  Json config_json_ = Json::object();
  std::string init_;
  std::string task_;
  std::string cross_;
  SettingFlags settings_;
};

}  // namespace maskattn::detail::cli
