// What a test asks of a backend and what it gets back, as plain data that names no backend.
#pragma once

#include <cmath>
#include <functional>
#include <map>
#include <maskattn/attention/options.hpp>
#include <maskattn/layers/config.hpp>
#include <optional>
#include <string>
#include <vector>

namespace conformance {

using namespace maskattn;

using Numbers = std::vector<double>;
using Results = std::map<std::string, Numbers>;

/// A normal deviate rounded to 64ths, so that every precision starts from the same number. Below 4, even bf16 does.
inline double drawn(const Rng& rng, Index i) { return std::round(64 * rng.normal(i)) / 64; }

/// How a tensor lies in memory.
enum class Storage { by_rows, by_columns, spaced, reversed };

/// The formulas of scenarios/masks.hpp.
enum class Mask { full, dman, mixed, tabled, narrow, dense_bias, log_form, scored, undivided };

/// Which of attention's results to compute, besides the output and the mask's gradients.
struct Wanted {
  bool dq = true;
  bool dk = true;
  bool dv = true;
  bool weights = true;
  bool lse = false;  ///< Added to each of its head's columns of y.
};

/// One call of attention on drawn numbers.
struct AttentionProblem {
  Mask mask = Mask::full;
  AttentionOptions options{};
  Index dk = 4;
  Index dv = 4;
  Storage storage = Storage::by_rows;
  int rank = 2;  ///< More than 2 needs sequences of one length.
  double score_size = 1;
  double logit_shift = 0;  ///< Added inside the sigmoid of `Mask::dman`, and to each bias of `Mask::log_form`.
  int shared_axes = 0;     ///< A bit for each axis along which `Mask::dense_bias` broadcasts.
  Wanted wanted{};

  Index queries() const { return options.sequences.rows(); }
  Index keys() const { return options.key_sequences.rows(); }
  Index key_heads() const { return options.key_heads.value_or(options.heads); }

  Shape q_shape() const { return shape(options.sequences, options.heads, dk); }
  Shape k_shape() const { return shape(options.key_sequences, key_heads(), dk); }
  Shape v_shape() const { return shape(options.key_sequences, key_heads(), dv); }

 private:
  Shape shape(const Sequences& rows, Index heads, Index width) const {
    if (rank == 2) return {rows.rows(), heads * width};
    if (rank == 3) return {rows.count(), rows.longest(), heads * width};
    return options.layout == Layout::bhtd ? Shape{rows.count(), heads, rows.longest(), width}
                                          : Shape{rows.count(), rows.longest(), heads, width};
  }
};

/// What the numbers of a `WorkedProblem`'s mask mean.
enum class Given { nothing, keep, factor, bias };

/// One head of width 1 and three keys. The queries are 1, so the keys are the scores. The loss is the outputs' sum.
struct WorkedProblem {
  Index queries = 1;
  Numbers scores{0, 0, 0};
  Numbers values{1, 2, 6};
  Given given = Given::nothing;
  Numbers mask{};  ///< [queries, 3]
  AttentionOptions options{};
  bool padded = false;  ///< The last query is NaN instead, and is left out of the loss.
};

/// An element-wise formula of two drawn variables, which broadcast against each other.
struct StatementProblem {
  Shape a{};
  Shape b{};
  Storage a_storage = Storage::by_rows;
  Storage b_storage = Storage::by_rows;
  int axis = -1;  ///< For the formulas that reduce along one.
};

/// A matrix of given numbers, listed by rows however it is to be stored.
struct Matrix {
  Index rows = 0;
  Index cols = 0;
  Numbers values{};
  Storage storage = Storage::by_rows;

  double operator()(Index i, Index j) const { return values[i * cols + j]; }
};

/// A product with the steps of `detail::Epilogue`.
struct ProductProblem {
  Matrix a{};
  Matrix b{};
  Matrix c{};  ///< The product goes to its upper left corner, and the rest must stay as it is.
  bool packed = false;
  detail::Write write = detail::Write::assign;
  std::optional<Matrix> bias{};
  bool relu = false;
  Dropout dropout{};
  Sequences sequences{};
  std::optional<Matrix> residual{};
};

/// Packed rows, with both kinds of sequences given.
struct BestKeysProblem {
  Matrix q{};
  Matrix k{};
  AttentionOptions options{};
};

/// An operation on the rows of a drawn matrix.
struct RowProblem {
  Index rows = 0;
  Index cols = 0;
  Storage storage = Storage::by_rows;
  double size = 1;
  double smoothing = 0;  ///< Of the cross-entropy.
  bool tracked = true;   ///< Whether the matrix wants its gradient.
};

/// An operation along an axis of a drawn tensor.
struct IndexingProblem {
  Shape x{};
  int axis = 0;
  Storage storage = Storage::by_rows;
  Shape indices{};
  Index k = 1;
  Sequences sequences{};
};

/// Steps of AdamW on one parameter.
struct OptimizerProblem {
  Matrix start{};
  std::vector<Numbers> gradients{};
  double rate = 0;
  double epsilon = 0;
  double weight_decay = 0;
  double clip_norm = 0;
};

/// Updates of a small MAN with dropout. By default each has several shards, on every backend.
struct TrainingProblem {
  Activation activation = Activation::relu;
  Index steps = 3;
  Index batch_tokens = 40;
  Index shard_tokens = 2;
  double consistency = 0;
  std::function<void()> after_step = [] {};
};

}  // namespace conformance
