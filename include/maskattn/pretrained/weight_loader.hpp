// Reads stored tensors into parameters: each tensor once, and matrices straight into the panels that products read.
#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "maskattn/autodiff/parameter.hpp"
#include "maskattn/backend/precision.hpp"
#include "maskattn/pretrained/tensor_place.hpp"
#include "maskattn/pretrained/weight_files.hpp"

namespace maskattn::detail {

template <Backend B>
class WeightLoader {
 public:
  /// `panels` is as for `StoredWeights::fill`.
  WeightLoader(const WeightFiles& files, std::optional<Precision> panels) : files_(files), panels_(panels) {}

  void add(const Parameter<B>& parameter, const TensorPlace& place) {
    const StoredTensor& stored = files_.at(place.name);
    const Shape shape = place.stored_shape(parameter.shape());
    if (stored.edits.empty()) stored.file->check_shape(stored.name, shape);
    Weights<B>& weights = *Access::state(parameter);
    const bool held = is_held(weights, stored);
    std::vector<Job>& jobs = held ? panel_jobs_ : tensor_jobs_;
    const auto key = std::tuple(place.name, held, place.first_row, place.parts, place.transposed);
    const auto [found, is_new] = job_of_.try_emplace(key, jobs.size());
    if (is_new) jobs.push_back({&stored, shape, {}});
    jobs[found->second].owners.push_back({&weights, place});
  }

  void run() const {
    read_tensors();
    if constexpr (HoldsPanels<B>) read_panels();
  }

 private:
  using S = typename B::Scalar;

  struct Owner {
    Weights<B>* weights;
    TensorPlace place;

    Index rows() const { return weights->shape()[0]; }
    Index start() const { return place.start(rows()); }
  };

  /// One stored tensor. Its owners have runs of it that are equally long, and either the same or apart.
  struct Job {
    const StoredTensor* stored;
    Shape shape;
    std::vector<Owner> owners;

    const TensorPlace& place() const { return owners.front().place; }
  };

  /// Small tables, such as those of positions, stay exact.
  Precision precision_of(const Weights<B>& weights) const {
    return weights.multiplied || weights.of_tokens ? panels_.value_or(Precision::fp32) : Precision::fp32;
  }

  /// A table that is only looked up is best left as rows, unless panels save memory.
  bool is_held([[maybe_unused]] const Weights<B>& weights, [[maybe_unused]] const StoredTensor& stored) const {
    if constexpr (HoldsPanels<B>) {
      const Shape& shape = weights.shape();
      return panels_ && !weights.has_tensor() && shape.rank() == 2 &&
             B::HeldMatrix::takes(shape.cols(), shape.rows()) &&
             (weights.multiplied || stored.in_bf16() || precision_of(weights) != Precision::fp32);
    } else {
      return false;
    }
  }

  void read_tensors() const {
    std::vector<TensorFile::Wanted> direct;  // whose memory a parameter can take over
    std::vector<const Job*> direct_jobs;
    for (const Job& job : tensor_jobs_) {
      if (!job.stored->edits.empty()) {
        give(job, Tensor<B>(job.shape, read_edited(job)));
      } else if (needs_copies(job)) {
        give(job, job.stored->file->template tensor<B>(job.stored->name, job.shape));
      } else {
        direct.push_back({job.stored->file.get(), job.stored->name, job.shape});
        direct_jobs.push_back(&job);
      }
    }
    TensorFile::read_tensors<B>(direct, [&](std::size_t i, const Tensor<B>& all) { give(*direct_jobs[i], all); });
  }

  static bool needs_copies(const Job& job) { return job.owners.size() > 1 || job.place().transposed; }

  static void give(const Job& job, const Tensor<B>& stored) {
    for (const Owner& owner : job.owners) {
      const Shape& shape = owner.weights->shape();
      Tensor<B> ours = owner.place.transposed ? stored.transposed() : stored;
      if (ours.size() > shape.size()) ours = ours.slice(0, owner.start(), owner.rows());
      owner.weights->adopt((needs_copies(job) ? ours.clone() : ours).reshape(shape));
    }
  }

  std::vector<S> read_edited(const Job& job) const {
    const HostTensor tensor = job.stored->read();
    const std::string& name = job.place().name;
    require_shape(files_.name(), name, tensor.shape, job.shape);
    std::vector<S> values(tensor.values.begin(), tensor.values.end());
    require(all_numbers<S>(values), files_.name(), ": tensor '", name, "' comes to hold NaN or infinity");
    return values;
  }

  /// Each thread takes a tensor, and packs it as it arrives. So no more than a band of it is ever in fp32.
  void read_panels() const {
    using Matrix = typename B::HeldMatrix;
    std::vector<std::shared_ptr<Matrix>> matrices;
    std::vector<Index> sizes;
    std::vector<std::size_t> firsts;  // of each job's matrices
    for (const Job& job : panel_jobs_) {
      firsts.push_back(matrices.size());
      for (const Owner& owner : job.owners) {
        const Precision precision = precision_of(*owner.weights);
        matrices.push_back(
            std::make_shared<Matrix>(owner.weights->shape().cols(), owner.rows(), precision, job.stored->in_bf16()));
        sizes.push_back(matrices.back()->size());
      }
    }
    const std::vector<std::shared_ptr<S>> memory = allocate_together<S>(sizes);
    for (std::size_t i = 0; i < matrices.size(); ++i) matrices[i]->place(memory[i]);

    B::for_each(std::ssize(panel_jobs_), [&](Index i) {
      const Job& job = panel_jobs_[i];
      read_bands(job, Matrix::block_side, [&](Index row, MatrixView<const S> band) {
        for (std::size_t k = 0; k < job.owners.size(); ++k) write(*matrices[firsts[i] + k], job.owners[k], row, band);
      });
      for (std::size_t k = 0; k < job.owners.size(); ++k) job.owners[k].weights->hold(matrices[firsts[i] + k]);
    });
  }

  /// Calls `take(first row, band)` for all rows of a stored matrix. A new band begins with each part.
  void read_bands(const Job& job, Index height, FunctionRef<void(Index, MatrixView<const S>)> take) const {
    const Index cols = job.shape.cols();
    const Index first = job.place().transposed ? 0 : job.place().first_row;
    const Index part = job.place().transposed ? job.shape.rows() : job.owners.front().rows();
    Index row = 0;
    const auto take_whole_bands = [&](std::span<const S> numbers) {
      Index used = 0;
      while (row < job.shape.rows()) {
        const Index rows = std::min(height, row < first ? first - row : part - (row - first) % part);
        if (used + rows * cols > std::ssize(numbers)) break;
        take(row, {numbers.data() + used, rows, cols, cols});
        used += rows * cols;
        row += rows;
      }
      return used;
    };
    if (job.stored->edits.empty()) {
      job.stored->file->template stream<S>(job.stored->name, height * cols, take_whole_bands);
    } else {
      take_whole_bands(read_edited(job));
    }
  }

  /// The owner's share of a band, if it has any.
  static void write(auto& matrix, const Owner& owner, Index row, MatrixView<const S> band) {
    if (owner.place.transposed) {
      matrix.write(row, 0, band.block(0, owner.start(), band.rows, owner.rows()));
    } else if (row >= owner.start() && row < owner.start() + owner.rows()) {
      matrix.write(0, row - owner.start(), band.transposed());
    }
  }

  const WeightFiles& files_;
  std::optional<Precision> panels_;
  std::vector<Job> tensor_jobs_;
  std::vector<Job> panel_jobs_;
  std::map<std::tuple<std::string, bool, Index, Index, bool>, std::size_t> job_of_;
};

}  // namespace maskattn::detail
