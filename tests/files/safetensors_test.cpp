#include "maskattn/files/safetensors.hpp"

#include <doctest/doctest.h>
#include <sys/resource.h>

#include <cmath>
#include <csignal>
#include <cstdint>
#include <filesystem>
#include <iterator>
#include <limits>
#include <numeric>
#include <string>
#include <vector>

#include "maskattn/files/files.hpp"
#include "support/files.hpp"

using namespace maskattn;
using doctest::Contains;
namespace fs = std::filesystem;

namespace {

using Extents = std::vector<std::int64_t>;

template <class T>
std::string bytes_of(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

SafetensorsReader open_bytes(const std::string& bytes) {
  const support::TempDir dir;
  support::write_file(dir / "m.safetensors", bytes);
  return SafetensorsReader(dir / "m.safetensors");  // An open file outlives its name.
}

SafetensorsReader open_parts(const std::string& header, const std::string& data = "") {
  return open_bytes(bytes_of<std::uint64_t>({header.size()}) + header + data);
}

std::string entry(const std::string& name, const std::string& dtype, const std::string& shape,
                  const std::string& range) {
  return detail::concat('"', name, R"(":{"dtype":")", dtype, R"(","shape":[)", shape, R"(],"data_offsets":[)", range,
                        "]}");
}

template <class T>
SafetensorsReader one_tensor(const std::string& dtype, const std::vector<T>& values) {
  const std::string data = bytes_of(values);
  const std::string only = entry("x", dtype, std::to_string(values.size()), detail::concat("0,", data.size()));
  return open_parts(detail::concat('{', only, '}'), data);
}

void check_refused(const std::string& entries, std::size_t data_size, const char* cause) {
  CHECK_THROWS_WITH_AS(open_parts("{" + entries + "}", std::string(data_size, '\0')), Contains(cause), Error);
}

auto file_count(const support::TempDir& dir) { return std::distance(fs::directory_iterator(dir.path()), {}); }

}  // namespace

TEST_CASE("safetensors gives back what was saved") {
  const support::TempDir dir;
  SafetensorsWriter writer;
  writer.add<float>("größe", {2, 2}, {1.5F, -2, 0.1F, 1e-40F});
  writer.add<double>("scalar", {}, {0.1});
  writer.add<std::int8_t>("bytes", {3}, {-128, 0, 127});
  writer.add<float>("empty", {0, 5}, {});
  writer.set_metadata("format", "pt");
  writer.save(dir / "m");

  const SafetensorsReader reader(dir / "m");
  CHECK(reader.names() == std::vector<std::string>{"bytes", "empty", "größe", "scalar"});
  CHECK(reader.metadata().at("format") == "pt");
  CHECK(reader.shape("größe") == Extents{2, 2});
  CHECK(reader.shape("scalar").empty());
  CHECK(reader.read<float>("größe") == std::vector<float>{1.5F, -2, 0.1F, 1e-40F});
  CHECK(reader.read<double>("scalar") == std::vector{0.1});
  CHECK(reader.read<float>("scalar") == std::vector{0.1F});
  CHECK(reader.read<int>("bytes") == std::vector{-128, 0, 127});
  CHECK(reader.read<float>("empty").empty());
  CHECK(reader.contains("empty"));
  CHECK_FALSE(reader.contains("absent"));
  CHECK_THROWS_WITH_AS(reader.shape("absent"), Contains("m: has no tensor 'absent'"), Error);
}

TEST_CASE("the safetensors writer aligns every tensor") {
  const support::TempDir dir;
  SafetensorsWriter writer;
  writer.add<std::uint8_t>("a", {1}, {7});
  writer.add<double>("b", {1}, {2});
  writer.save(dir / "m");
  const std::string bytes = support::read_file(dir / "m");
  CHECK(bytes.ends_with(bytes_of<double>({2}) + "\x07"));
  CHECK(bytes.size() % 8 == 1);
}

TEST_CASE("the safetensors writer refuses misuse") {
  const support::TempDir dir;
  SafetensorsWriter writer;
  writer.add<float>("x", {1}, {1});
  CHECK_THROWS_WITH_AS(writer.add<float>("x", {1}, {1}), Contains("added twice"), Error);
  CHECK_THROWS_WITH_AS(writer.add<float>("y", {2, 3}, {1}), Contains("1 values but its shape holds 6"), Error);
  CHECK_THROWS_WITH_AS(writer.add<float>("y", {-1, -1}, {1}), Contains("negative dimension"), Error);
  CHECK_THROWS_WITH_AS(writer.add<float>("__metadata__", {1}, {1}), Contains("reserves"), Error);
  writer.set_metadata("key", "\xFF");
  CHECK_THROWS_WITH_AS(writer.save(dir / "m"), Contains("UTF-8"), Error);
  CHECK(file_count(dir) == 0);
}

TEST_CASE("half-precision values are read exactly") {
  const float infinity = std::numeric_limits<float>::infinity();
  CHECK(one_tensor<std::uint16_t>("F16", {0x3C00, 0xC100, 0x7BFF, 0x0001, 0x0400, 0xFC00}).read<float>("x") ==
        std::vector<float>{1, -2.5F, 65504, 0x1p-24F, 0x1p-14F, -infinity});
  const auto special = one_tensor<std::uint16_t>("F16", {0x7E00, 0x8000}).read<double>("x");
  CHECK(std::isnan(special[0]));
  CHECK(std::signbit(special[1]));
  CHECK(one_tensor<std::uint16_t>("BF16", {0x3F80, 0xC020, 0x7F80}).read<float>("x") ==
        std::vector<float>{1, -2.5F, infinity});
}

TEST_CASE("a tensor is not read as a type that would garble it") {
  const auto integers = one_tensor<std::int64_t>("I64", {1, -1});
  CHECK_THROWS_WITH_AS(integers.read<float>("x"), Contains("is I64 and cannot be read as F32"), Error);
  CHECK_THROWS_WITH_AS(integers.read<std::uint32_t>("x"), Contains("holds -1"), Error);
  CHECK_THROWS_WITH_AS(one_tensor<float>("F32", {1}).read<int>("x"), Contains("cannot be read as I32"), Error);
  CHECK_THROWS_WITH_AS(one_tensor<char>("F8_E4M3", {1}).read<float>("x"), Contains("is F8_E4M3"), Error);
}

TEST_CASE("safetensors accepts what the format allows") {
  CHECK(open_parts("{}").names().empty());
  CHECK(open_parts(R"({"__metadata__":null} )").metadata().empty());
  const std::string header = R"({"a":{"dtype":"F32","shape":[],"data_offsets":[1,5],"unknown":{"a":1}},)" +
                             entry("b", "F4", "2", "0,1") + "," + entry("c", "BOOL", "0", "1,1") + "}";
  for (const char* padding : {"", " "}) {
    CHECK(open_parts(header + padding, detail::concat('?', bytes_of<float>({3}))).read<float>("a") ==
          std::vector{3.0F});
  }
}

TEST_CASE("safetensors refuses a bad layout") {
  const std::string a = entry("a", "F32", "1", "0,4");
  check_refused(a, 5, "m.safetensors: has spare bytes");
  check_refused(a, 3, "cut short");
  check_refused(a + "," + entry("b", "F32", "1", "8,12"), 12, "'b' follows a gap");
  check_refused(a + "," + entry("b", "F32", "1", "0,4"), 4, "'b' overlaps another");
  check_refused(entry("a", "F32", "1000000000000", "0,4000000000000"), 4, "cut short");
}

TEST_CASE("safetensors refuses a bad entry") {
  check_refused(entry("a", "F32", "2", "0,4"), 4, "takes 8 bytes by its shape and dtype but 4");
  check_refused(entry("a", "F32", "4294967296,4294967296", "0,0"), 0, "overflows");
  check_refused(entry("a", "F33", "1", "0,4"), 4, "unknown dtype 'F33'");
  check_refused(entry("a", "F4", "3", "0,2"), 2, "whole number of bytes");
  for (const char* shape : {"-1", "1.0", "\"1\"", "9223372036854775808"}) {
    check_refused(entry("a", "F32", shape, "0,4"), 4, "needs 'shape'");
  }
  for (const char* range : {"4,0", "0", "0,4,4"}) check_refused(entry("a", "F32", "1", range), 4, "[begin, end]");
  check_refused(R"("a":3)", 0, "needs 'dtype'");
  check_refused(entry("a", "F32", "1", "0,4") + "," + entry("a", "F32", "1", "0,4"), 4, "the key 'a' twice");
  check_refused(R"("__metadata__":{"k":"1","k":"2"})", 0, "the key 'k' twice");
  check_refused(R"("__metadata__":{"step":3})", 0, "'step' is not a string");
  check_refused(R"("__metadata__":["x"])", 0, "metadata is not a JSON object");
}

TEST_CASE("safetensors refuses a bad header") {
  CHECK_THROWS_WITH_AS(open_bytes("short"), Contains("only 5 bytes"), Error);
  CHECK_THROWS_WITH_AS(open_bytes("version https://git-lfs.github.com/spec/v1\n"), Contains("git lfs pull"), Error);
  CHECK_THROWS_WITH_AS(open_bytes("PK\x03\x04...."), Contains("zip archive"), Error);
  CHECK_THROWS_WITH_AS(open_bytes(bytes_of<std::uint64_t>({100'000'001})), Contains("not a safetensors"), Error);
  CHECK_THROWS_WITH_AS(open_bytes(bytes_of<std::uint64_t>({3}) + "{}"), Contains("cut short"), Error);
  CHECK_THROWS_WITH_AS(open_parts(std::string("{}\0", 3)), Contains("NUL"), Error);
  CHECK_THROWS_WITH_AS(open_parts("[]"), Contains("not a JSON object"), Error);
  CHECK_THROWS_WITH_AS(open_parts(std::string(1000, '[')), Contains("nested too deeply"), Error);
  for (const char* header : {"", "{", "{}x", "{\"\xFF\":1}"}) {
    CHECK_THROWS_WITH_AS(open_parts(header), Contains("not valid JSON"), Error);
  }
}

TEST_CASE("safetensors reads files of the official library") {
  const auto folder = support::corpus_folder("formats/safetensors");
  if (!folder) return;
  const auto file = [&](const std::string& name) { return SafetensorsReader(*folder / (name + ".safetensors")); };
  CHECK(file("i32_zeros").read<int>("test") == std::vector{0, 0, 0, 0});
  CHECK(file("i32_last_one").read<int>("test") == std::vector{0, 0, 0, 1});
  CHECK(file("unpadded_header").shape("test") == Extents{2, 2});
  CHECK(file("i32_f16_aligned").read<float>("test2") == std::vector<float>(4));
  CHECK(file("metadata").metadata().at("framework") == "pt");
  CHECK(file("f64_two_tensors").read<double>("weight2").back() == 0.4085505781254526);
  const auto codes = file("candle_jfk_codes").read<int>("codes");
  CHECK(std::accumulate(codes.begin(), codes.end(), 0) == 960640);
}

TEST_CASE("an atomic write replaces the file and keeps its permissions") {
  const support::TempDir dir;
  support::write_file(dir / "f", "old");
  const auto owner_only = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(dir / "f", owner_only);
  const std::string content(100'000, '\0');
  detail::write_atomically(dir / "f", [&](std::ostream& out) { out << content; });
  CHECK(detail::read_file(dir / "f") == content);
  CHECK(fs::status(dir / "f").permissions() == owner_only);
  CHECK(file_count(dir) == 1);
}

TEST_CASE("a save that fails halfway leaves the old file") {
  const support::TempDir dir;
  SafetensorsWriter writer;
  writer.add<float>("old", {1}, {1});
  writer.save(dir / "m");
  writer.add("new", {100'000}, std::vector<float>(100'000));

  // A limit on file size makes the write fail as a full disk would.
  ::rlimit usual{};
  REQUIRE(::getrlimit(RLIMIT_FSIZE, &usual) == 0);
  const ::rlimit small{.rlim_cur = 200'000, .rlim_max = usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  REQUIRE(::setrlimit(RLIMIT_FSIZE, &small) == 0);
  CHECK_THROWS_WITH_AS(writer.save(dir / "m"), Contains("m: cannot write: File too large"), Error);
  REQUIRE(::setrlimit(RLIMIT_FSIZE, &usual) == 0);
  REQUIRE((std::signal(SIGXFSZ, handler) != SIG_ERR));

  CHECK(SafetensorsReader(dir / "m").names() == std::vector<std::string>{"old"});
  CHECK(file_count(dir) == 1);
  CHECK_THROWS_WITH_AS(writer.save(dir / "absent" / "m"), Contains("m: cannot write: No such file"), Error);
  CHECK_THROWS_WITH_AS(writer.save(dir.path()), Contains("not a regular file"), Error);
}
