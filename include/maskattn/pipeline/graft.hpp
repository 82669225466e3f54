// Adds sublayers to a trained model's stacks, and tells its old parameters from the new ones.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "maskattn/layers/config.hpp"
#include "maskattn/layers/sublayer_table.hpp"

namespace maskattn::detail {

/// Whether a sublayer that is asked for means one that a saved model has. To T5, "san" means its own self-attention.
inline bool stands_for(const std::string& wanted, const std::string& saved) {
  if (is_grafted(wanted)) return wanted == saved;
  return wanted == ungrafted(saved) || (wanted == "san" && saved == "t5");
}

/// Each wanted sublayer's place in the saved list, or -1 if it is new. Nothing unless all the saved ones are there in
/// their order. Where there is a choice, the new ones come first. One kind of cross-attention stands for another only
/// if there is no other way.
inline std::optional<std::vector<Index>> saved_places(const Names& wanted, const Names& saved) {
  for (const bool any_cross : {false, true}) {
    std::vector<Index> places(wanted.size(), -1);
    Index left = std::ssize(saved);
    for (Index i = std::ssize(wanted) - 1; i >= 0 && left > 0; --i) {
      const bool both_cross = !is_grafted(wanted[i]) && has_cross({wanted[i]}) && has_cross({saved[left - 1]});
      if (stands_for(wanted[i], saved[left - 1]) || (any_cross && both_cross)) places[i] = --left;
    }
    if (left == 0) return places;
  }
  return std::nullopt;
}

/// A list in which the last "san" is spelled as a pretrained model's own self-attention, such as Mistral's band.
inline std::string with_own_attention(const std::string& wanted, const std::string& saved) {
  Names names = split_stack(wanted);
  const Names old = split_names(saved);
  const auto own = std::ranges::find_if_not(old, is_grafted);
  if (own == old.end() || std::ranges::count(names, *own) > 0) return wanted;
  Index last = std::ssize(names) - 1;
  while (last >= 0 && names[last] != "san") --last;
  if (last < 0) return wanted;
  names[last] = *own;
  return join_names(names);
}

/// A list that holds a saved one, with its new sublayers marked as grafted. Any other list stays as it is.
inline std::string with_grafts(const std::string& wanted, const std::string& saved) {
  Names names = split_names(wanted);
  const Names old = split_names(saved);
  const auto places = saved_places(names, old);
  for (std::size_t i = 0; places && i < names.size(); ++i) {
    if ((*places)[i] < 0) {
      names[i] = '+' + ungrafted(names[i]);
    } else if (!has_cross({names[i]}) || is_grafted(old[(*places)[i]])) {
      names[i] = old[(*places)[i]];
    }
  }
  return join_names(names);
}

/// The decoder's list that follows from an encoder's, with the kind of cross-attention that a saved decoder has.
inline std::string decoder_following(const std::string& stack, const std::string& saved, const SublayerTable& known) {
  const Names old = split_names(saved);
  const auto own = std::ranges::find_if(old, [](const auto& name) { return !is_grafted(name) && has_cross({name}); });
  return own == old.end() ? "" : replace_cross(known.decoder_names(stack, ""), *own);
}

/// A decoder's list, with its cross-attention moved forward if only then it holds the saved one. That happens when the
/// last sublayer is new.
inline std::string with_saved_cross(const std::string& wanted, const std::string& saved) {
  Names names = split_names(wanted);
  auto cross = std::ranges::find_if(names, [](const std::string& name) { return has_cross({name}); });
  for (; !saved_places(names, split_names(saved)); --cross) {
    if (cross == names.begin() || cross == names.end()) return wanted;
    std::iter_swap(cross, cross - 1);
  }
  return join_names(names);
}

/// A parameter's name of the form SIDE.layers.BLOCK.SUBLAYER.REST.
struct SublayerName {
  bool in_decoder;
  std::string before;
  Index sublayer;
  std::string after;

  static std::optional<SublayerName> parse(const std::string& name) {
    const bool in_decoder = name.starts_with("decoder.layers.");
    if (!in_decoder && !name.starts_with("encoder.layers.")) return std::nullopt;
    const std::size_t first = name.find('.', std::string_view("encoder.layers.").size()) + 1;
    const std::size_t dot = name.find('.', first);
    return SublayerName{in_decoder, name.substr(0, first), std::stol(name.substr(first, dot - first)),
                        name.substr(dot)};
  }

  /// The list that it is a part of. A language model's decoder has the only one.
  Names stack(const ModelConfig& config) const {
    return split_names(in_decoder && !config.decoder_stack.empty() ? config.decoder_stack : config.stack);
  }
};

inline bool in_grafted_sublayer(const std::string& parameter, const ModelConfig& config) {
  const auto name = SublayerName::parse(parameter);
  return name && is_grafted(name->stack(config)[name->sublayer]);
}

/// What a saved model calls a parameter. Nothing if it is of a sublayer that has been grafted since.
inline std::optional<std::string> name_before_graft(const std::string& parameter, const ModelConfig& config,
                                                    const ModelConfig& saved) {
  const auto name = SublayerName::parse(parameter);
  const auto places = name ? saved_places(name->stack(config), name->stack(saved)) : std::nullopt;
  if (!places) {
    require(!in_grafted_sublayer(parameter, config),
            "a graft must be added to all the saved sublayers, in their order");
    return parameter;
  }
  const Index place = (*places)[name->sublayer];
  if (place >= 0) return concat(name->before, place, name->after);
  require(in_grafted_sublayer(parameter, config), "the saved model's stack is ", join_names(name->stack(saved)),
          ", so ", name->stack(config)[name->sublayer], " is new, and must be Grafted<...> to start as the identity");
  return std::nullopt;
}

/// The list without what has been grafted since a saved one.
inline std::string before_graft(const std::string& list, const std::string& saved) {
  Names names = split_names(list);
  const auto places = saved_places(names, split_names(saved));
  for (Index i = std::ssize(names) - 1; places && i >= 0; --i) {
    if ((*places)[i] < 0) names.erase(names.begin() + i);
  }
  return join_names(names);
}

}  // namespace maskattn::detail
