// Folders that change in one step.
#include <maskattn/files/folder_writer.hpp>

#include "support/files.hpp"
#include "support/numbers.hpp"

using namespace maskattn;

namespace {

void put_both(const std::filesystem::path& folder, const std::string& content) {
  for (const char* name : {"config.json", "weights"}) support::write_file(folder / name, content);
}

std::string both_of(const std::filesystem::path& folder) {
  return support::read_file(folder / "config.json") + ' ' + support::read_file(folder / "weights");
}

}  // namespace

TEST_CASE("a folder's files are replaced together, or not at all") {
  namespace fs = std::filesystem;
  const support::TempDir dir;
  put_both(dir.path(), "old");
  support::write_file(dir / "notes", "mine");
  fs::permissions(dir / "weights", fs::perms::owner_read);
  const auto halfway = [](const fs::path& staged) {
    support::write_file(staged / "weights", "new");
    detail::fail("no space");
  };
  CHECK_ERROR(detail::FolderWriter(dir.path()).replace(halfway), "no space. The files of " + dir.path().string());
  CHECK(both_of(dir.path()) == "old old");

  detail::FolderWriter(dir.path()).replace([](const fs::path& staged) { put_both(staged, "new"); });
  CHECK(both_of(dir.path()) == "new new");
  CHECK((fs::status(dir / "weights").permissions() == fs::perms::owner_read));
  CHECK(detail::files_in(dir.path()).size() == 3);
}

TEST_CASE("a save that was cut off is dropped before its commit, and completed after it") {
  const support::TempDir dir;
  put_both(dir.path(), "old");
  std::filesystem::create_directory(dir / ".saving");
  put_both(dir / ".saving", "new");
  SUBCASE("before") {
    { const detail::FolderWriter next(dir.path()); }
    CHECK(both_of(dir.path()) == "old old");
  }
  SUBCASE("after") {
    std::filesystem::rename(dir / ".saving", dir / ".saved");
    std::filesystem::rename(dir / ".saved/weights", dir / "weights");
    CHECK_FALSE(detail::finish_save(dir.path()));
    CHECK(both_of(dir.path()) == "new new");
  }
  CHECK(detail::files_in(dir.path()).size() == 2);
}

TEST_CASE("a folder has one writer at a time, which leaves no trace") {
  const support::TempDir dir;
  {
    const detail::FolderWriter first(dir / "new");
    CHECK_ERROR(detail::FolderWriter(dir / "new"), "new: another run is writing to this folder");
    CHECK_ERROR(detail::FolderWriter(dir / "new/."), "another run is writing");
  }
  CHECK_FALSE(std::filesystem::exists(dir / "new"));
}
