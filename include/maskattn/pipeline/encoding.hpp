// Texts through an encoder: each is cut into windows, all windows run together, and each text's are joined again.
#pragma once

#include <algorithm>
#include <cmath>
#include <iterator>
#include <numeric>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/corpus/encoder_codec.hpp"
#include "maskattn/corpus/labels.hpp"
#include "maskattn/pipeline/token_model.hpp"

namespace maskattn::detail {

using Numbers = std::vector<float>;

/// The mean of the windows' outputs, in which each counts by its tokens.
inline Numbers weighted_mean(std::span<const Numbers> outputs, std::span<const Index> sizes) {
  if (outputs.size() == 1) return outputs.front();
  const double total = std::accumulate(sizes.begin(), sizes.end(), 0.0);
  std::vector<double> mean(outputs.front().size());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    for (std::size_t k = 0; k < mean.size(); ++k) mean[k] += outputs[i][k] * static_cast<double>(sizes[i]) / total;
  }
  return {mean.begin(), mean.end()};
}

inline void scale_to_unit_length(Numbers& vector) {
  const double length = std::sqrt(std::inner_product(vector.begin(), vector.end(), vector.begin(), 0.0));
  for (float& x : vector) x = length > 0 ? static_cast<float>(x / length) : 0;
}

class TextEncoding {
 public:
  /// Throws unless the model is of the `wanted` kind.
  TextEncoding(const TokenModel& model, Objective wanted, const Vocabulary& vocabulary, const TextOptions& options)
      : model_(model), head_(head_of(model, wanted)), codec_(vocabulary, options, model.config()) {}

  std::vector<Numbers> embed(std::span<const std::string> texts) const {
    require(!head_.poolings().empty(), "setting pooling is none, so this model gives a text no embedding");
    const auto cut = [&](Index i) { return codec_.windows(texts[i]); };
    return run<Numbers>(std::ssize(texts), cut, [&](Index /*i*/, const Windows& windows, Outputs outputs) {
      Numbers mean = weighted_mean(outputs, windows.sizes);
      if (head_.unit_length && outputs.size() > 1) scale_to_unit_length(mean);
      return mean;
    });
  }

  std::vector<Classification> classify(std::span<const std::string> texts) const {
    const auto cut = [&](Index i) { return codec_.windows(texts[i]); };
    return run<Classification>(std::ssize(texts), cut, [&](Index /*i*/, const Windows& windows, Outputs outputs) {
      return classification(weighted_mean(outputs, windows.sizes), head_);
    });
  }

  /// A reranker has one label, and a passage is as relevant as its best window.
  std::vector<Classification> classify(std::span<const TextPair> pairs) const {
    const auto cut = [&](Index i) { return codec_.windows(pairs[i].first, pairs[i].second); };
    return run<Classification>(std::ssize(pairs), cut, [&](Index /*i*/, const Windows& windows, Outputs outputs) {
      const bool ranks = head_.labels.size() == 1;
      return classification(ranks ? std::ranges::max(outputs) : weighted_mean(outputs, windows.sizes), head_);
    });
  }

  std::vector<TaggedText> tag(std::span<const std::string> texts) const {
    const auto cut = [&](Index i) { return codec_.token_windows(texts[i]); };
    return run<TaggedText>(std::ssize(texts), cut, [&](Index i, const auto& windows, Outputs outputs) {
      return tagged(texts[i], windows, outputs);
    });
  }

 private:
  using Windows = EncoderCodec::Windows;
  using Outputs = std::span<const Numbers>;

  static HeadConfig head_of(const TokenModel& model, Objective wanted) {
    require(model.objective() == wanted, "this is ", in_words(model.objective()), ", not ", in_words(wanted));
    return model.config().head;
  }

  /// `join(i, cut(i), the outputs of those windows)` for each i below the count.
  template <class Result, class Cut, class Join>
  std::vector<Result> run(Index count, const Cut& cut, const Join& join) const {
    std::vector<decltype(cut(0))> cuts(count);
    model_.for_each()(count, [&](Index i) { cuts[i] = cut(i); });
    std::vector<EncoderText> all;
    for (auto& each : cuts) std::ranges::move(each.texts, std::back_inserter(all));
    const std::vector<Numbers> outputs = model_.encode(all);

    std::vector<Result> results;
    Outputs rest = outputs;
    for (Index i = 0; i < count; ++i) {
      const Outputs own = rest.first(cuts[i].texts.size());
      for (const Numbers& numbers : own) {
        require(std::ranges::all_of(numbers, [](float x) { return std::isfinite(x); }), "the model's output for text ",
                i + 1, " is not finite");
      }
      results.push_back(join(i, cuts[i], own));
      rest = rest.subspan(own.size());
    }
    return results;
  }

  TaggedText tagged(const std::string& text, const EncoderCodec::TokenWindows& windows, Outputs outputs) const {
    const Index labels = std::ssize(head_.labels);
    TaggedText result;
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const auto [read, own] = windows.places[i];
      for (Index t = own.begin; t < own.end; ++t) {
        const auto logits = std::span(outputs[i]).subspan((codec_.opening_size() + t - read.begin) * labels, labels);
        result.tokens.push_back(span_of(classification(logits, head_), text, windows.pieces.offsets[t]));
      }
    }
    result.spans = spans_of(result.tokens, windows.pieces.words, text);
    return result;
  }

  const TokenModel& model_;
  HeadConfig head_;
  EncoderCodec codec_;
};

}  // namespace maskattn::detail
