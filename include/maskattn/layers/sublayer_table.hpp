// The sublayers that a config may name, with what each declares. It knows no backend.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/layers/sublayer_info.hpp"

namespace maskattn {

class SublayerTable {
 public:
  /// Throws unless every name of a list such as "dman,san,ffn" is known.
  void check(const std::string& list) const { info_of_list(list); }

  /// What the sublayers of such a list need, all together.
  SublayerNeeds needs(const std::string& list) const { return info_of_list(list).needs; }

  /// For the library: the list's name in full, with the needs and settings of all its sublayers.
  detail::SublayerInfo info_of_list(const std::string& list) const {
    const detail::Names names = detail::split_stack(list);
    detail::SublayerInfo all{detail::join_names(names)};
    for (const std::string& name : names) all.include(info_of(detail::ungrafted(name)));
    return all;
  }

  /// A decoder's list: its own, or if that is empty, the encoder's with each sublayer in its form for a decoder.
  std::vector<std::string> decoder_names(const std::string& stack, const std::string& decoder_stack) const {
    if (const auto cross = detail::pending_cross(decoder_stack)) {
      return detail::split_stack(detail::replace_cross(decoder_names(stack, ""), *cross));
    }
    if (!decoder_stack.empty()) return detail::with_cross(detail::split_stack(decoder_stack));
    detail::Names names = detail::split_stack(stack);
    for (std::string& name : names) name = in_decoder(name);
    return detail::with_cross(names);
  }

  /// For the library: the settings of all known sublayers.
  std::vector<detail::DeclaredSetting> settings() const {
    detail::SublayerInfo all;
    for (const auto& entry : infos_) all.include(entry.second);
    return all.settings;
  }

 protected:
  /// Returns the name as lists have it.
  std::string insert(const detail::SublayerInfo& info) {
    const std::string name = detail::split_names(info.name).front();
    detail::require(detail::split_stack(info.name) == detail::Names{name} &&
                        name.find_first_of(detail::DepthChoice::marks) == std::string::npos,
                    "SublayerRegistry: the name '", info.name,
                    "' would be read as several sublayers; add each by itself");
    return infos_.emplace(name, info).first->first;
  }

  /// The known name that a plain one means, and the number that stands for its ":N", if it has one.
  std::pair<std::string, Index> find(const std::string& name) const {
    if (const auto found = look_up(name)) return *found;
    detail::Names known;
    for (const auto& entry : infos_) known.push_back(entry.first);
    detail::fail("stack: there is no sublayer '", name, "'; the known ones are ", detail::join_names(known));
  }

 private:
  std::optional<std::pair<std::string, Index>> look_up(const std::string& name) const {
    if (infos_.contains(name) && !name.ends_with(":n")) return {{name, 0}};
    const std::size_t digits = name.rfind(':') + 1;
    const std::string family = name.substr(0, digits) + 'n';
    const auto number = detail::whole_number(name.substr(digits));
    if (digits > 0 && infos_.contains(family) && number) return {{family, *number}};
    return std::nullopt;
  }

  detail::SublayerInfo info_of(const std::string& name) const {
    const auto choice = detail::DepthChoice::parse(name);
    if (!choice) return infos_.at(find(name).first);
    detail::SublayerInfo both = info_of(choice->lower);
    both.include(info_of(choice->upper));
    return both;
  }

  std::string in_decoder(const std::string& name) const {
    if (detail::is_grafted(name)) return '+' + in_decoder(detail::ungrafted(name));
    if (const auto choice = detail::DepthChoice::parse(name)) {
      const detail::DepthChoice causal{in_decoder(choice->lower), choice->count, in_decoder(choice->upper),
                                       choice->periodic};
      const bool changed = causal.lower != choice->lower || causal.upper != choice->upper;
      return changed && causal.lower == causal.upper ? causal.lower : causal.text();
    }
    const auto known = look_up(name);
    if (!known) return name;  // to be judged by the model, which may know more sublayers
    const SublayerNeeds& wanted = infos_.at(known->first).needs;
    return wanted.tree || wanted.whole_sentence ? std::string(wanted.in_decoder) : name;
  }

  std::map<std::string, detail::SublayerInfo> infos_;
};

}  // namespace maskattn
