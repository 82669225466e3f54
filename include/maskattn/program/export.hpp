// `maskattn export`: a model as a folder for Hugging Face transformers.
#pragma once

#include <string>

#include "maskattn/pipeline/export.hpp"
#include "maskattn/program/generate.hpp"

namespace maskattn::detail::cli {

class Export {
 public:
  void declare(CLI::App& command) {
    command.add_option("MODEL", model_, model_help)->required();
    command.add_option("--out", out_, "A new or empty folder")->type_name("DIR")->required();
    settings_.add_set(command);
  }

  void run(DeviceFlags& device) const {
    AnyModel model = device.load(model_, Kept::exact);
    apply_settings(settings_, model);
    export_model(model, out_);
    print_note(concat("wrote ", out_, ", which ", loader_of(model.objective()), " and AutoTokenizer load"));
  }

 private:
  static const char* loader_of(Objective objective) {
    if (objective == Objective::embedder) return "SentenceTransformer, AutoModel";
    if (objective == Objective::classifier) return "AutoModelForSequenceClassification";
    if (objective == Objective::tagger) return "AutoModelForTokenClassification";
    return objective == Objective::lm ? "AutoModelForCausalLM" : "AutoModelForSeq2SeqLM";
  }

  std::string model_;
  std::string out_;
  SettingFlags settings_;
};

}  // namespace maskattn::detail::cli
