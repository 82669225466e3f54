// A corpus as tokens, and the safetensors file that keeps it between runs.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <ostream>
#include <string>
#include <utility>

#include "maskattn/corpus/encoder.hpp"
#include "maskattn/files/safetensors.hpp"
#include "maskattn/train/packed_examples.hpp"

namespace maskattn::detail {

/// Part of every cache key. Raise it with any change to the file format, or to how text becomes examples.
inline constexpr int token_cache_version = 2;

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
  return {{Held<std::uint8_t>::of(std::move(packer.records)), Held<std::int32_t>::of(std::move(packer.sizes))},
          fingerprint.text(),
          problems};
}

/// Streams the records to the file, after space reserved for the header, which is written last.
inline void encode_to_file(const std::filesystem::path& path, Encode encode) {
  create_folder(path.parent_path());
  write_atomically(path, [&](std::ostream& out) {
    std::uint64_t bytes = 0;
    const auto put = [&](const auto& values) {
      const auto raw = std::as_bytes(std::span(values));
      require_good(out.write(reinterpret_cast<const char*>(raw.data()), std::ssize(raw)));
      return raw.size();
    };
    std::string header(1016, ' ');
    put(std::array<std::uint64_t, 1>{header.size()});
    put(header);

    ExamplePacker packer;
    Fingerprint fingerprint;
    const CorpusProblems problems = encode([&](Example&& example) {
      fingerprint.add(example);
      packer.add(example);
      bytes += put(packer.records);
      packer.records.clear();
    });
    bytes += put(std::string((8 - bytes % 8) % 8, '\0'));  // pads to a multiple of 8
    const std::uint64_t end = bytes + put(packer.sizes);
    Json tallies;
    for (const auto& [count, side, line] : problems.tallies) tallies.push_back({count, side == TextSide::target, line});
    const std::string json =
        Json{{metadata_key, {{"fingerprint", fingerprint.text()}, {"problems", tallies.dump()}}},
             {"records", {{"dtype", "U8"}, {"shape", {bytes}}, {"data_offsets", {0, bytes}}}},
             {"sizes", {{"dtype", "I32"}, {"shape", {packer.sizes.size() / 3, 3}}, {"data_offsets", {bytes, end}}}}}
            .dump();
    out.seekp(sizeof(std::uint64_t));
    put(header.replace(0, json.size(), json));
  });
}

class TokenFile : SafetensorsReader {
 public:
  /// Nothing if the file is absent or damaged, as it can be made again.
  static std::optional<EncodedCorpus> open(const std::filesystem::path& path) {
    try {
      const TokenFile file(path);
      EncodedCorpus corpus{{file.numbers<std::uint8_t>("records"), file.numbers<std::int32_t>("sizes")},
                           file.metadata().at("fingerprint")};
      const Json tallies = Json::parse(file.metadata().at("problems"));
      for (int kind = 0; kind < CorpusProblems::kinds; ++kind) {
        const Json& tally = tallies.at(kind);
        corpus.problems.tallies[kind] = {tally.at(0), tally.at(1).get<bool>() ? TextSide::target : TextSide::source,
                                         tally.at(2)};
      }
      return corpus;
    } catch (const std::exception&) {
      return std::nullopt;
    }
  }

 private:
  using SafetensorsReader::SafetensorsReader;

  template <class T>
  Held<T> numbers(const std::string& name) const {
    const std::shared_ptr<T> mapped = map<T>(name);
    if (mapped == nullptr) return Held<T>::of(read<T>(name));
    std::size_t count = 1;
    for (const std::int64_t extent : shape(name)) count *= extent;
    return {mapped, {mapped.get(), count}};
  }
};

}  // namespace maskattn::detail
