// The keys and values of earlier decoding steps, and attention over them.
#pragma once

#include <algorithm>
#include <map>
#include <numeric>
#include <span>
#include <utility>

#include "maskattn/attention/step.hpp"
#include "maskattn/autodiff/context.hpp"
#include "maskattn/core/function_ref.hpp"
#include "maskattn/ops/embedding.hpp"

namespace maskattn {

struct CacheOptions {
  /// Keys and values of self-attention are rounded to bf16, which halves their memory and the time to read them. It is
  /// for `Cpu<float>`, on any processor, and for heads of an even width.
  bool bf16 = false;
};

namespace detail {

/// A step asks a cache for the past of a layer that has left none there.
struct MissingPast : Error {
  MissingPast() : Error("KeyValueCache: a layer joined after the first step") {}
};

}  // namespace detail

/// The state of a batch that is decoded one position at a time. Rows are only ever appended: when hypotheses fork, end
/// or reorder, just a table of row numbers changes.
template <Backend B = Cpu<float>>
class KeyValueCache : public Memo<B> {
 public:
  /// `sources` are the sentences that cross-attention reads. Each starts with one hypothesis.
  explicit KeyValueCache(Sequences sources, const CacheOptions& options = {})
      : Memo<B>("KeyValueCache: the memory or the weights are not those of the earlier steps; make a new cache"),
        sources_(std::move(sources)),
        bf16_(options.bf16) {
    detail::require(packs_bf16 || !bf16_,
                    "KeyValueCache: only the CPU backend in single precision has a cache in bf16");
    for (Index i = 0; i < sources_.count(); ++i) {
      past_.offsets.push_back(0);
      past_.sequences.push_back(i);
    }
  }

  /// In place of the first `length` steps, begins one pass over that many rows of each hypothesis. That pass is over
  /// the sequences that this returns, and has the cache as its `Context::prompt_cache`.
  Sequences begin_prompts(Index length) {
    detail::require(position_ < 0, "KeyValueCache: prompts must come before the first step");
    detail::require_at_least(1, length, "KeyValueCache: the prompts' length");
    rows_ = new_rows_ = prompt_rows_ = hypotheses() * length;
    past_.rows.resize(rows_);
    std::iota(past_.rows.begin(), past_.rows.end(), 0);
    for (Index i = 0; i <= hypotheses(); ++i) past_.offsets[i] = i * length;
    position_ = length - 1;
    return Sequences::uniform(hypotheses(), length);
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
    new_rows_ = std::ssize(parents);
    rows_ += new_rows_;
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
    const Kept past = keep_keys(owner, k, v, std::move(held), options);
    return attend(q.value(), past.keys, past.values, past.mask, options,
                  {past_, sources_.count(), position_, position_ + 1, 0, bf16_});
  }

  /// One owner's rows of all steps so far.
  struct Kept {
    Tensor<B> keys;
    Tensor<B> values;
    detail::HeldMask<B> mask;
  };

  /// Adds the new rows of k, v and the mask's `per_key` tensors to those that are kept.
  Kept keep_keys(const void* owner, const Var<B>& k, const Var<B>& v, detail::HeldMask<B> held,
                 const AttentionOptions& options) {
    detail::require(options.causal, "KeyValueCache: self-attention must be causal to be decoded step by step");
    for (int item = 2; auto& leaf : held.tensors) {
      if (leaf.per_key) leaf.source = append(owner, item++, leaf.source.value());
    }
    const Index heads = options.key_heads.value_or(options.heads);
    return {append(owner, 0, bf16_ ? packed(k.value(), heads) : k.value(), bf16_),
            append(owner, 1, bf16_ ? packed(v.value(), heads) : v.value(), bf16_), std::move(held)};
  }

  /// Keeps the state after each of the new rows, for `carry` to go on from.
  void keep_state(const void* owner, const Tensor<B>& state) { append(owner, state_item, state); }

  /// Keeps and returns `next(before)`, which is [hypotheses, columns]. `before` has the rows that this owner kept for
  /// their parents, and in the first step zeros.
  Tensor<B> carry(const void* owner, const Shape& shape, detail::FunctionRef<Tensor<B>(const Tensor<B>&)> next) {
    Tensor<B> before = Tensor<B>::zeros(shape);
    check_step(before);
    if (const Tensor<B>& kept = items_[{owner, state_item}].rows; position_ > 0 && kept.defined()) {
      detail::PoolVector<Token> rows;
      for (Index i = 0; i < hypotheses(); ++i) rows.push_back(static_cast<Token>(past_.of(i)[position_ - 1]));
      before = embedding(kept, rows).value();
    }
    Tensor<B> now = next(before);
    keep_state(owner, now);
    return now;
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
    return attend(q.value(), k.value(), v.value(), held, options,
                  {memory_, sources_.count(), position_, sources_.longest()});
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

  static constexpr int state_item = -1;

  void check_begun() const { detail::require(position_ >= 0, "KeyValueCache: call advance() before each step"); }

  void check_step(const Tensor<B>& x) const {
    check_begun();
    detail::require(x.shape().rank() > 0 && x.shape()[0] == new_rows_, "KeyValueCache: a tensor of shape ", x.shape(),
                    " for ", hypotheses(), " hypotheses; each step takes one row for each");
  }

  static constexpr bool packs_bf16 = requires { B::pack_bf16({}, {}, 0); };

  static Tensor<B> packed(const Tensor<B>& x, Index heads) {
    detail::require(x.shape().rank() == 2 && heads > 0 && x.cols() > 0 && x.cols() % (2 * heads) == 0,
                    "KeyValueCache: in bf16, keys and values need heads of an even width, but ", heads,
                    " heads have the shape ", x.shape());
    auto cells = Tensor<B>::empty({x.rows(), x.cols() / 2});
    if constexpr (packs_bf16) {
      const Tensor<B> rows = detail::in_rows(x);
      B::pack_bf16(detail::to_write(cells).matrix(), rows.view().matrix(), x.cols() / heads);
    }
    return cells;
  }

  /// Stores this step's rows, and returns those of all steps. Cells of bf16 are copied as bytes: as floats, some would
  /// be flushed to zero.
  Tensor<B> append(const void* owner, int item, const Tensor<B>& rows, bool cells = false) {
    const auto copy = [cells](Tensor<B> to, const Tensor<B>& from) {
      if (cells && to.shape() == from.shape()) {
        B::upload(detail::to_write(to).data(), {from.view().data(), static_cast<std::size_t>(from.size())});
      } else {
        to.assign(from);
      }
    };
    check_step(rows);
    auto& [all, position] = items_[{owner, item}];
    const Index before = rows_ - new_rows_;
    if (!all.defined() && before > 0) throw detail::MissingPast();
    detail::require(position != position_, "KeyValueCache: a layer ran twice in step ", position_,
                    ". Call advance() before each step, and give each use of a layer its own owner");
    detail::require(position == position_ - 1 || before == 0, "KeyValueCache: a layer missed step ", position + 1);
    if (!all.defined() || all.shape()[0] < rows_) {
      // The spare room follows what the steps have added, so that a long prompt does not multiply it.
      const Index capacity = prompt_rows_ + std::max<Index>(4 * (rows_ - prompt_rows_), 64);
      const Tensor<B> old = std::exchange(all, Tensor<B>::empty(rows.shape().with(0, capacity)));
      if (old.defined()) copy(all.slice(0, 0, before), old.slice(0, 0, before));
    }
    copy(all.slice(0, before, new_rows_), rows);
    position = position_;
    return all.slice(0, 0, rows_);
  }

  Var<B> attend(const Tensor<B>& q, const Tensor<B>& k, const Tensor<B>& v, const detail::HeldMask<B>& mask,
                const AttentionOptions& options, const detail::StepPlace& place) const {
    check_step(q);
    return detail::attention_step(q, k, v, mask, options, place);
  }

  Sequences sources_;
  bool bf16_;
  detail::KeyTable past_;
  detail::KeyTable memory_;
  Index position_ = -1;
  Index rows_ = 0;
  Index new_rows_ = 0;  ///< Of the step or the pass that has begun.
  Index prompt_rows_ = 0;
  std::map<std::pair<const void*, int>, Stored> items_;
};

}  // namespace maskattn
