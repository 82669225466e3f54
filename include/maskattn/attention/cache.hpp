// The keys and values of earlier decoding steps, and attention over them.
#pragma once

#include <algorithm>
#include <map>
#include <span>
#include <utility>

#include "maskattn/attention/step.hpp"
#include "maskattn/autodiff/context.hpp"

namespace maskattn {

/// The state of a batch that is decoded one position at a time. Rows are only ever appended: when hypotheses fork, end
/// or reorder, just a table of row numbers changes.
template <Backend B = Cpu<float>>
class KeyValueCache : public Memo<B> {
 public:
  /// `sources` are the sentences that cross-attention reads. Each starts with one hypothesis.
  explicit KeyValueCache(Sequences sources)
      : Memo<B>("KeyValueCache: the memory or the weights are not those of the earlier steps; make a new cache"),
        sources_(std::move(sources)) {
    for (Index i = 0; i < sources_.count(); ++i) {
      past_.offsets.push_back(0);
      past_.sequences.push_back(i);
    }
  }

  /// Begins the next step, in which row i continues hypothesis `parents[i]` of the step before.
  void advance(std::span<const Index> parents) {
    detail::KeyTable past;
    detail::KeyTable memory;
    for (const Index parent : parents) {
      detail::require(parent >= 0 && parent < hypotheses(), "KeyValueCache: there is no hypothesis ", parent, " among ",
                      hypotheses());
      const std::span<const Index> inherited = past_.of(parent);
      past.rows.insert(past.rows.end(), inherited.begin(), inherited.end());
      past.rows.push_back(rows_ + std::ssize(past.sequences));
      past.offsets.push_back(std::ssize(past.rows));

      const Index source = past.sequences.emplace_back(past_.sequences[parent]);
      for (Index row = sources_.offset(source); row < sources_.offset(source + 1); ++row) memory.rows.push_back(row);
      memory.offsets.push_back(std::ssize(memory.rows));
    }
    memory.sequences = past.sequences;
    past_ = std::move(past);
    memory_ = std::move(memory);
    rows_ += std::ssize(parents);
    ++position_;
  }

  /// Of the step that has begun.
  Index position() const {
    check_begun();
    return position_;
  }

  Index hypotheses() const { return std::ssize(past_.sequences); }

  /// Attention of this step's queries over their own past. k, v and the mask's `per_key` tensors hold this step's rows.
  template <MaskExpression M>
  Var<B> attend_to_past(const void* owner, const Var<B>& q, const Var<B>& k, const Var<B>& v, const M& mask,
                        const AttentionOptions& options) {
    return attend_to_past(owner, q, k, v, detail::hold_for_step<B>(mask), options);
  }
  Var<B> attend_to_past(const void* owner, const Var<B>& q, const Var<B>& k, const Var<B>& v, detail::HeldMask<B> held,
                        const AttentionOptions& options) {
    detail::require_inference("KeyValueCache", q, k, v, held, options);
    detail::require(options.causal, "KeyValueCache: self-attention must be causal to be decoded step by step");
    for (int item = 2; auto& leaf : held.tensors) {
      if (leaf.per_key) leaf.source = append(owner, item++, leaf.source.value());
    }
    return attend(q.value(), append(owner, 0, k.value()), append(owner, 1, v.value()), held, options, past_,
                  position_ + 1);
  }

  /// Attention of this step's queries over their sources, whose rows k and v hold.
  template <MaskExpression M>
  Var<B> attend_to_source(const Var<B>& q, const Var<B>& k, const Var<B>& v, const M& mask,
                          const AttentionOptions& options) const {
    return attend_to_source(q, k, v, detail::hold_for_step<B>(mask), options);
  }
  Var<B> attend_to_source(const Var<B>& q, const Var<B>& k, const Var<B>& v, const detail::HeldMask<B>& held,
                          const AttentionOptions& options) const {
    detail::require_inference("KeyValueCache", q, k, v, held, options);
    sources_.over(k.rows(), "KeyValueCache: k");
    return attend(q.value(), k.value(), v.value(), held, options, memory_, sources_.longest());
  }

  /// [hypotheses, heads]: the position in its source of each query's key with the highest score.
  Tensor<B> best_keys_in_source(const Tensor<B>& q, const Tensor<B>& k, const AttentionOptions& options) const {
    sources_.over(k.rows(), "KeyValueCache: k");
    check_step(q);
    return detail::best_keys_step(q, k, options, memory_);
  }

 private:
  struct Stored {
    Tensor<B> rows{};
    Index position = -1;  ///< Of the latest step that is among them.
  };

  void check_begun() const { detail::require(position_ >= 0, "KeyValueCache: call advance() before each step"); }

  void check_step(const Tensor<B>& x) const {
    check_begun();
    detail::require(x.shape().rank() > 0 && x.shape()[0] == hypotheses(), "KeyValueCache: a tensor of shape ",
                    x.shape(), " for ", hypotheses(), " hypotheses; each step takes one row for each");
  }

  /// Stores this step's rows, and returns those of all steps.
  Tensor<B> append(const void* owner, int item, const Tensor<B>& rows) {
    check_step(rows);
    auto& [all, position] = items_[{owner, item}];
    const Index before = rows_ - hypotheses();
    detail::require(all.defined() || before == 0, "KeyValueCache: a layer joined after the first step");
    detail::require(position != position_, "KeyValueCache: a layer ran twice in step ", position_,
                    ". Call advance() before each step, and give each use of a layer its own owner");
    detail::require(position == position_ - 1 || before == 0, "KeyValueCache: a layer missed step ", position + 1);
    if (!all.defined() || all.shape()[0] < rows_) {
      const Tensor<B> old = std::exchange(all, Tensor<B>::empty(rows.shape().with(0, std::max<Index>(4 * rows_, 64))));
      if (old.defined()) all.slice(0, 0, before).assign(old.slice(0, 0, before));
    }
    all.slice(0, before, hypotheses()).assign(rows);
    position = position_;
    return all.slice(0, 0, rows_);
  }

  Var<B> attend(const Tensor<B>& q, const Tensor<B>& k, const Tensor<B>& v, const detail::HeldMask<B>& mask,
                const AttentionOptions& options, const detail::KeyTable& table, Index keys) const {
    check_step(q);
    return detail::attention_step(q, k, v, mask, options, {table, sources_.count(), position_, keys});
  }

  Sequences sources_;
  detail::KeyTable past_;
  detail::KeyTable memory_;
  Index position_ = -1;
  Index rows_ = 0;
  std::map<std::pair<const void*, int>, Stored> items_;
};

}  // namespace maskattn
