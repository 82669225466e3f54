// Runs the built program through a shell, as a user does.
#pragma once

#include <sys/wait.h>

#include <cstdlib>
#include <sstream>
#include <string>
#include <vector>

#include "support/files.hpp"
#include "support/numbers.hpp"

namespace support {

struct Result {
  int status;
  std::string out;
  std::string err;
};

inline std::vector<std::string> lines_of(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream in(text);
  for (std::string line; std::getline(in, line);) lines.push_back(line);
  return lines;
}

/// A folder with a corpus of three pairs, in which `maskattn` is the program.
struct Shell : TempDir {
  Shell() {
    write("en", "owls hunt mice\nrain fell today\na red kite flies over hills\n");
    write("de", "eulen jagen mäuse\nheute fiel regen\nein rotmilan fliegt über hügel\n");
    write("small.json", R"({"layers": 1, "dim": 32, "ffn_dim": 32, "dropout": 0, "warmup": 5, "max_positions": 50})");
  }

  void write(const char* name, const std::string& text) const { write_file(*this / name, text); }
  std::string read(const char* name) const { return read_file(*this / name); }

  Result run(const std::string& command) const {
    write("script", "maskattn() { '" MASKATTN_PROGRAM "' \"$@\"; }\n" + command);
    // NOLINTNEXTLINE(bugprone-command-processor)
    const int status = std::system(("cd '" + path().string() + "' && sh script </dev/null >stdout 2>stderr").c_str());
    return {WEXITSTATUS(status), read("stdout"), read("stderr")};
  }

  Result train(const std::string& flags) const {
    return run("maskattn train --src en --tgt de --out 'my model' --config small.json " + flags);
  }

  void check_fails(const std::string& command, int status, const std::string& message) const {
    CAPTURE(command);
    const Result result = run(command);
    CHECK(result.status == status);
    CHECK(result.out.empty());
    check_holds(result.err, message);
  }
};

}  // namespace support
