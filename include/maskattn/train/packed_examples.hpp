// Examples at about two bytes a token, in memory or in a file.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/core/pool.hpp"
#include "maskattn/core/random.hpp"
#include "maskattn/core/tokens.hpp"

namespace maskattn::detail {

/// Changes with any token or its place. Training state holds it, so it must never change for the same examples.
class Fingerprint {
 public:
  void add(const Example& example) {
    fold(example.source);
    fold(example.target);
    if (!example.tree.parents.empty()) fold(example.tree.parents);
  }

  std::string text() const { return std::to_string(hash_.bits()); }

 private:
  void fold(const auto& numbers) {
    hash_ = hash_.fold(numbers.size());
    for (const auto number : numbers) hash_ = hash_.fold(static_cast<std::uint64_t>(number));
  }

  Rng hash_;
};

/// An example's record is a list of numbers in LEB128: its source's tokens and its target's. If it has a tree, there
/// follow `neighbours`, the word of each token, and each word's parent plus 1.
struct ExamplePacker {
  std::vector<std::uint8_t> records;  ///< They may be taken away at any time.
  std::vector<std::int32_t> sizes;    ///< For each example: its source's tokens, its target's, and its record's bytes.

  void add(const Example& example) {
    const std::size_t start = records.size();
    for (const Token id : example.source) put(id);
    for (const Token id : example.target) put(id);
    if (!example.tree.parents.empty()) put(example.tree.neighbours ? 1 : 0);
    for (const Index word : example.tree.words) put(word);
    for (const Index parent : example.tree.parents) put(parent + 1);
    for (const std::size_t size : {example.source.size(), example.target.size(), records.size() - start}) {
      sizes.push_back(static_cast<std::int32_t>(size));
    }
  }

 private:
  void put(std::uint64_t number) {
    for (; number >= 0x80; number >>= 7U) records.push_back(static_cast<std::uint8_t>(number | 0x80U));
    records.push_back(static_cast<std::uint8_t>(number));
  }
};

/// What an `ExamplePacker` has made, for reading in any order. Copies share it.
class PackedExamples {
 public:
  /// Fills `record` with that of example `i`, which begins at byte `start` of all the records.
  using ReadRecord = std::function<void(Index i, std::uint64_t start, std::span<std::uint8_t> record)>;

  PackedExamples() = default;

  PackedExamples(std::vector<std::int32_t> sizes, ReadRecord read_record) {
    const auto made = std::make_shared<Contents>(Contents{std::move(sizes), {}, std::move(read_record)});
    contents_ = made;
    made->starts.resize(made->sizes.size() / 3);
    std::uint64_t end = 0;
    for (Index i = 0; i < size(); ++i) {
      require(source_size(i) >= 0 && target_size(i) >= 0 && source_size(i) + target_size(i) <= bytes(i), damaged);
      made->starts[i] = std::exchange(end, end + bytes(i));
    }
  }

  /// Keeps the records in memory.
  explicit PackedExamples(ExamplePacker packer)
      : PackedExamples(std::move(packer.sizes), in_memory(std::move(packer.records))) {}

  Index size() const { return contents_ ? std::ssize(contents_->starts) : 0; }
  Index source_size(Index i) const { return contents_->sizes[3 * i]; }
  Index target_size(Index i) const { return contents_->sizes[3 * i + 1]; }
  Index bytes(Index i) const { return contents_->sizes[3 * i + 2]; }

  /// Reuses the example's memory.
  void read(Index i, Example& example) const {
    PoolVector<std::uint8_t> record(bytes(i));
    contents_->read_record(i, contents_->starts[i], record);
    std::span<const std::uint8_t> rest = record;
    const auto fill = [&]<class T>(std::vector<T>& numbers, Index count) {
      numbers.resize(count);
      for (T& number : numbers) number = static_cast<T>(take(rest));
    };
    fill(example.source, source_size(i));
    fill(example.target, target_size(i));
    const bool has_tree = !rest.empty();
    example.tree.neighbours = has_tree && take(rest) != 0;
    fill(example.tree.words, has_tree ? source_size(i) : 0);
    for (example.tree.parents.clear(); !rest.empty();) example.tree.parents.push_back(take(rest) - 1);
    example.place = i;
  }

  std::vector<Example> unpacked() const {
    std::vector<Example> all(size());
    for (Index i = 0; i < size(); ++i) read(i, all[i]);
    return all;
  }

 private:
  static constexpr const char* damaged = "the cache of tokens is damaged. Delete it, and it is made again";

  struct Contents {
    std::vector<std::int32_t> sizes;
    std::vector<std::uint64_t> starts;
    ReadRecord read_record;
  };

  static ReadRecord in_memory(std::vector<std::uint8_t> records) {
    return [all = std::move(records)](Index /*i*/, std::uint64_t start, std::span<std::uint8_t> record) {
      std::copy_n(all.data() + start, record.size(), record.begin());
    };
  }

  static Index take(std::span<const std::uint8_t>& rest) {
    Index number = 0;
    for (unsigned shift = 0;; shift += 7) {
      require(!rest.empty() && shift < 35, damaged);
      const unsigned byte = std::exchange(rest, rest.subspan(1)).front();
      number |= static_cast<Index>(byte & 0x7FU) << shift;
      if (byte < 0x80) return number;
    }
  }

  std::shared_ptr<const Contents> contents_;
};

}  // namespace maskattn::detail
