// The labels that a classifier's training data has, and what seems wrong with them.
#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <string>

#include "maskattn/corpus/labelled_text.hpp"
#include "maskattn/text/normal_forms.hpp"

namespace maskattn::detail {

class LabelCounts {
 public:
  explicit LabelCounts(Objective objective) : objective_(objective) {}

  void add(const ParallelText& text) {
    rows_ += text.targets.size();
    for (const std::string& target : text.targets) {
      for (const std::string_view label : labels_in(target, objective_)) ++counts_[std::string(label)];
    }
  }

  /// Throws if they cannot be a classifier's, and otherwise lists them. `file` is where they come from.
  std::set<std::string> checked(const std::string& file, const Warn& note) const {
    require(counts_.size() > 1, file, ": has ", counts_.empty() ? "no" : "one",
            " label, but a classifier needs two or more");
    require(counts_.size() <= std::max(few, objective_ == Objective::tagger ? 1000 : rows_ / 2), file, ": has ",
            counts_.size(), " different labels in ", rows_,
            " rows, so these seem to be texts. The targets must be the labels");
    std::set<std::string> labels;
    std::string list;
    for (const auto& [label, count] : counts_) {
      if (labels.size() < few) list += concat(labels.empty() ? "" : ", ", label, " (", count, ')');
      labels.insert(label);
    }
    note(concat(file, ": has ", labels.size(), " labels: ", list, labels.size() > few ? " and more" : ""));
    note_lookalikes(file, note);
    return labels;
  }

 private:
  static constexpr std::size_t few = 30;

  /// They stay apart, as "a" and "A" may well be two labels.
  void note_lookalikes(const std::string& file, const Warn& note) const {
    std::map<std::string, std::string> by_form;
    for (const auto& [label, count] : counts_) {
      std::string form = fold_case(label);
      if (form.size() > 1 && form.ends_with('.')) form.pop_back();
      const auto [first, is_new] = by_form.emplace(form, label);
      if (!is_new)
        note(concat(file, ": '", first->second, "' and '", label,
                    "' are learned as two labels. If they mean one, spell them alike"));
    }
  }

  Objective objective_;
  std::size_t rows_ = 0;
  std::map<std::string, std::size_t> counts_;
};

}  // namespace maskattn::detail
