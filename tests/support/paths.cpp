// The only file of the tests that holds their paths, so that a compiler cache serves a checkout in any folder.
#include "support/files.hpp"

namespace support {

std::optional<std::filesystem::path> corpus_folder(const std::filesystem::path& relative) {
  const std::filesystem::path folder = MASKATTN_TEST_DATA;
  if (!folder.empty() && std::filesystem::exists(folder / relative)) return folder / relative;
  std::cout << "SKIPPED: needs " << relative.string() << " under MASKATTN_TEST_DATA\n";
  return std::nullopt;
}

std::string test_file(const std::string& relative) { return MASKATTN_TEST_DIR "/" + relative; }

}  // namespace support
