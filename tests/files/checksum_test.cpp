// The checksums of safetensors files.
#include <doctest/doctest.h>

#include <limits>
#include <map>
#include <maskattn/files/tensors.hpp>

#include "support/damage.hpp"
#include "support/numbers.hpp"

using namespace maskattn;
using detail::Checksum;

namespace {

std::vector<std::uint8_t> counting_bytes(std::size_t size) {
  std::vector<std::uint8_t> bytes(size);
  for (std::size_t i = 0; i < size; ++i) bytes[i] = static_cast<std::uint8_t>(i % 251);
  return bytes;
}

}  // namespace

TEST_CASE("a checksum has the value that the format describes, however its bytes are cut") {
  // From Python's xxhash, by the definition in docs/model-format.md.
  for (const auto& [size, expected] : std::map<std::size_t, std::string>{{0, "9f77619e37e86919"},
                                                                         {100, "6dcf054756f0933a"},
                                                                         {262144, "cc0125e8e53183ef"},
                                                                         {700000, "85a571d2e2cd832d"}}) {
    const auto values = counting_bytes(size);
    const auto bytes = std::as_bytes(std::span(values));
    CHECK(Checksum::of(bytes) == expected);
    CHECK(Checksum().add(bytes.first(size / 7)).add(bytes.subspan(size / 7)).text() == expected);

    const support::TempDir dir;
    SafetensorsWriter writer;
    writer.add("x", {std::ssize(values)}, values);
    writer.save(dir / "m");
    CHECK((SafetensorsReader(dir / "m").read<std::uint8_t>("x") == values));
  }
}

TEST_CASE("no flipped bit in a safetensors file changes what is read") {
  const support::TempDir dir;
  SafetensorsWriter writer;
  writer.add<float>("a", {2, 1}, {1, 2});
  writer.add<std::int32_t>("c", {1}, {3});
  writer.set_metadata("key", "value");
  writer.save(dir / "m");
  const auto content = [&] {
    const SafetensorsReader file(dir / "m");
    std::string text = detail::concat(file.shape("a").at(0), file.read<float>("a").at(0), file.read<float>("a").at(1),
                                      file.read<int>("c").at(0));
    return text + (file.metadata().contains("key") ? file.metadata().at("key") : "");
  };
  REQUIRE(content() == "2123value");
  const std::size_t size = std::filesystem::file_size(dir / "m");
  std::size_t refused = 0;
  for (std::size_t from_end = 1; from_end <= size; ++from_end) {
    support::flip_bit(dir / "m", from_end);
    try {
      const std::string found = content();
      CHECK(found == "2123value");
    } catch (const Error&) {
      ++refused;
    }
    support::flip_bit(dir / "m", from_end);
  }
  CHECK(size - refused == std::string_view(detail::checksums_key).size());  // Under another key they are mere metadata.
}

TEST_CASE("the safetensors writer notices values that change before it saves") {
  const support::TempDir dir;
  std::vector<float> values{1, 2};
  SafetensorsWriter writer;
  writer.add_shared<float>("x", {2}, values, nullptr);
  values[1] = 3;
  CHECK_ERROR(writer.save(dir / "m"), "tensor 'x' has changed since it was added");
  CHECK_FALSE(std::filesystem::exists(dir / "m"));
}

TEST_CASE_TEMPLATE("NaN and infinity are found at any place, and no finite number is taken for one", S, float, double) {
  using Limits = std::numeric_limits<S>;
  std::vector<S> values(600, Limits::lowest());
  values[1] = Limits::max();
  values[2] = Limits::denorm_min();
  CHECK(detail::all_numbers<S>(values));
  for (const S bad : {Limits::quiet_NaN(), Limits::infinity(), -Limits::infinity()}) {
    for (const std::size_t place : {0, 255, 256, 511, 512, 599}) {
      std::vector<S> spoiled = values;
      spoiled[place] = bad;
      CHECK_FALSE(detail::all_numbers<S>(spoiled));
    }
  }
}
