// A corpus as tokens, and the safetensors file that keeps it between runs.
#pragma once

#include <array>
#include <cstdint>
#include <exception>
#include <filesystem>
#include <memory>
#include <ostream>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/corpus/encoder.hpp"
#include "maskattn/files/safetensors.hpp"
#include "maskattn/train/packed_examples.hpp"

namespace maskattn::detail {

/// Part of every cache key. Raise it with any change to the file format, or to how text becomes examples.
inline constexpr int token_cache_version = 4;

struct EncodedCorpus {
  PackedExamples examples{};
  std::string fingerprint{};
  CorpusProblems problems{};
};

/// Passes each example of a corpus to the sink, and returns the counts of the pairs that were cut or left out.
using Encode = FunctionRef<CorpusProblems(CorpusEncoder::Sink)>;

inline EncodedCorpus encode_in_memory(Encode encode) {
  ExamplePacker packer;
  Fingerprint fingerprint;
  const CorpusProblems problems = encode([&](Example&& example) {
    fingerprint.add(example);
    packer.add(example);
  });
  return {PackedExamples(std::move(packer)), fingerprint.text(), problems};
}

/// Streams the records to the file, after space reserved for the header, which is written last.
inline void encode_to_file(const std::filesystem::path& path, Encode encode) {
  create_folder(path.parent_path());
  std::exception_ptr fault_in_text;
  const auto write = [&](std::ostream& out) {
    const auto put = [&](const auto& values) {
      const auto raw = std::as_bytes(std::span(values));
      require_good(out.write(reinterpret_cast<const char*>(raw.data()), std::ssize(raw)));
    };
    std::string header(1016, ' ');
    put(std::array<std::uint64_t, 1>{header.size()});
    put(header);

    ExamplePacker packer;
    Checksum of_records;
    std::uint64_t bytes = 0;
    const auto put_records = [&] {
      put(packer.records);
      of_records.add(std::as_bytes(std::span(packer.records)));
      bytes += packer.records.size();
      packer.records.clear();
    };
    Fingerprint fingerprint;
    CorpusProblems problems;
    try {
      problems = encode([&](Example&& example) {
        fingerprint.add(example);
        packer.add(example);
        put_records();
      });
    } catch (const Error&) {
      if (out.good()) fault_in_text = std::current_exception();
      throw;
    }
    packer.records.resize((8 - bytes % 8) % 8);  // pads to a multiple of 8
    put_records();
    put(packer.sizes);

    Json tallies;
    for (const auto& [count, side, line] : problems.tallies) tallies.push_back({count, side == TextSide::target, line});
    tallies.push_back(problems.positions_needed);
    const auto sizes = std::as_bytes(std::span(packer.sizes));
    SafetensorsHeader contents{.metadata = {{"fingerprint", fingerprint.text()}, {"problems", tallies.dump()}}};
    contents.tensors["records"] = {"U8", {static_cast<std::int64_t>(bytes)}, 0, bytes, of_records.text()};
    contents.tensors["sizes"] = {
        "I32", {std::ssize(packer.sizes) / 3, 3}, bytes, bytes + sizes.size(), Checksum::of(sizes)};
    const std::string json = header_text(contents);
    out.seekp(sizeof(std::uint64_t));
    put(header.replace(0, json.size(), json));
  };
  try {
    write_atomically(path, write);
  } catch (const Error&) {
    if (fault_in_text) std::rethrow_exception(fault_in_text);  // which is no failure to write
    throw;
  }
}

/// The records stay in the file, and each is read when a batch needs it. The file may change during a long run, so a
/// hash of each record is kept from the time when the whole was verified.
class TokenFile : SafetensorsReader {
 public:
  using SafetensorsReader::SafetensorsReader;

  /// Throws if the file is damaged.
  static EncodedCorpus open(const std::filesystem::path& path) {
    const auto file = std::make_shared<TokenFile>(path);
    const auto read_record = [file](Index i, std::uint64_t start, std::span<std::uint8_t> record) {
      file->read_record(i, start, std::as_writable_bytes(record));
    };
    EncodedCorpus corpus{{file->read<std::int32_t>("sizes"), read_record}};
    file->verify_records(corpus.examples);
    corpus.fingerprint = file->metadata().at("fingerprint");
    const Json tallies = Json::parse(file->metadata().at("problems"));
    for (int kind = 0; kind < CorpusProblems::kinds; ++kind) {
      const Json& tally = tallies.at(kind);
      corpus.problems.tallies[kind] = {tally.at(0), tally.at(1).get<bool>() ? TextSide::target : TextSide::source,
                                       tally.at(2)};
    }
    corpus.problems.positions_needed = tallies.at(CorpusProblems::kinds);
    return corpus;
  }

 private:
  static std::uint32_t short_hash(std::span<const std::byte> record) {
    return static_cast<std::uint32_t>(hash_bytes(record));
  }

  void verify_records(const PackedExamples& examples) {
    const TensorEntry& records = entry("records");
    first_ = first_byte("records");
    Checksum whole;
    std::uint64_t done = 0;
    std::vector<std::byte> buffer;
    const auto read_next = [&](std::uint64_t count) {
      require(count <= records.end - records.begin - done, input().name(), ": its records are cut short");
      buffer.resize(count);
      input().read_at(first_ + std::exchange(done, done + count), buffer);
      whole.add(buffer);
      return std::span<const std::byte>(buffer);
    };
    hashes_.resize(examples.size());
    for (Index i = 0; i < examples.size();) {
      Index end = i;
      std::uint64_t count = 0;
      while (end < examples.size() && count < Checksum::piece_bytes) count += examples.bytes(end++);
      for (auto rest = read_next(count); i < end; rest = rest.subspan(examples.bytes(i++))) {
        hashes_[i] = short_hash(rest.first(examples.bytes(i)));
      }
    }
    read_next(records.end - records.begin - done);  // the padding
    require_checksum(whole.text() == records.checksum, input().name(), "tensor 'records'");
  }

  void read_record(Index i, std::uint64_t start, std::span<std::byte> record) const {
    try {
      input().read_at(first_ + start, record);
      require(short_hash(record) == hashes_[i], input().name(), ": has changed since the run began");
    } catch (const Error& error) {
      fail(error.what(), ". Resume the run, which makes this cache of tokens again");
    }
  }

  std::uint64_t first_ = 0;  ///< The records' place in the file.
  std::vector<std::uint32_t> hashes_;
};

}  // namespace maskattn::detail
