// What files/os.hpp promises on every system, tested with nothing but the standard library.
#include <future>
#include <maskattn/files/files.hpp>
#include <string>
#include <vector>

#include "support/files.hpp"
#include "support/numbers.hpp"

using namespace maskattn::detail;
using support::TempDir;

namespace {

/// Every byte, and so those that a text mode would change, over several reads' worth.
std::string every_byte() {
  std::string bytes = "\r\n";
  for (int i = 0; i < 200'000; ++i) bytes += static_cast<char>(i % 257);
  return bytes;
}

void replace(const std::filesystem::path& path, const std::string& bytes) {
  write_atomically(path, [&](std::ostream& out) { out << bytes; });
}

}  // namespace

TEST_CASE("a file with a name beyond ASCII is replaced, and read byte for byte") {
  const TempDir dir;
  const std::filesystem::path path = dir / u8"\u0441\u043e\u0432\u0430.bin";
  replace(path, "old");
  replace(path, every_byte());
  CHECK(InputFile(path).readable());
  CHECK((read_file(path) == every_byte()));
  CHECK(std::distance(std::filesystem::directory_iterator(dir.path()), {}) == 1);
}

TEST_CASE("a write that fails leaves the old file, and no other") {
  const TempDir dir;
  replace(dir / "file", "old");
  CHECK_ERROR(write_atomically(dir / "file", [](std::ostream& /*out*/) { fail("halfway"); }), "cannot write: halfway");
  CHECK(read_file(dir / "file") == "old");
  CHECK(std::distance(std::filesystem::directory_iterator(dir.path()), {}) == 1);
}

TEST_CASE("standard input is read byte for byte, and stays open") {
  const TempDir dir;
  replace(dir / "input", every_byte());
  REQUIRE(std::freopen((dir / "input").string().c_str(), "r", stdin) != nullptr);
  CHECK((InputFile::standard_input().read_all() == every_byte()));
  CHECK(InputFile::standard_input().read_all().empty());
  CHECK(!is_terminal(stdin));
  CHECK(std::fclose(stdin) == 0);
}

TEST_CASE("threads read one file at their own offsets") {
  const TempDir dir;
  const std::string bytes = every_byte();
  replace(dir / "file", bytes);
  InputFile file(dir / "file");
  CHECK(file.seek_end() == bytes.size());

  const auto mistakes = [&](std::size_t first) {
    int count = 0;
    std::string part(50, ' ');
    for (std::size_t at = first; at + part.size() < bytes.size(); at += 101) {
      file.read_at(at, std::as_writable_bytes(std::span(part)));
      count += part != bytes.substr(at, part.size());
    }
    return count;
  };
  auto other = std::async(std::launch::async, mistakes, 7);
  CHECK(mistakes(0) == 0);
  CHECK(other.get() == 0);

  std::vector<std::byte> two(2);
  CHECK_ERROR(file.read_at(bytes.size() - 1, two), "became shorter");
  CHECK_ERROR(file.read_at(std::uint64_t{1} << 32U, two), "became shorter");  // not offset 0 again
}

TEST_CASE("what cannot be opened is named") {
  const TempDir dir;
  CHECK_ERROR(InputFile(dir / "absent"), "absent: cannot open: No such file");
  CHECK_ERROR(InputFile(dir.path()), "is a directory");
  CHECK(sync_to_disk(dir / "absent") == std::errc::no_such_file_or_directory);
  CHECK(!sync_to_disk(dir.path()));
}
