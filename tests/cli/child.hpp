// A command that runs while the test goes on.
#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <thread>

#include "cli/shell.hpp"

namespace support {

/// Its stderr goes to the file `child`. It is killed at the end of the scope.
class Child {
 public:
  Child(const Shell& shell, const std::string& command) : shell_(shell) {
    shell.write("child", "");
    const std::string line = "cd '" + shell.path().string() + "' && exec " + command + " </dev/null 2>>child";
    id_ = ::fork();
    REQUIRE(id_ >= 0);
    if (id_ > 0) return;
    for (const int signal : {SIGHUP, SIGPIPE})
      (void)std::signal(signal, SIG_DFL);  // The test's caller may ignore them.
    ::_exit(::execl("/bin/sh", "sh", "-c", line.c_str(), nullptr));
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() {
    if (running()) end(SIGKILL);
  }

  std::string err() const { return shell_.read("child"); }

  void wait_for(const std::string& text) {
    while (running() && err().find(text) == std::string::npos)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    REQUIRE_MESSAGE(err().find(text) != std::string::npos, err());
  }

  void send(int signal) {
    if (running()) ::kill(id_, signal);
  }

  /// Sends a signal unless that is 0, and waits. The status is the negative of a signal that has ended it.
  int end(int signal) {
    send(signal);
    if (!ended_) ended_ = ::waitpid(id_, &status_, 0) == id_;
    return WIFSIGNALED(status_) ? -WTERMSIG(status_) : WEXITSTATUS(status_);
  }

 private:
  bool running() {
    ended_ = ended_ || ::waitpid(id_, &status_, WNOHANG) == id_;
    return !ended_;
  }

  const Shell& shell_;
  ::pid_t id_ = -1;
  int status_ = 0;
  bool ended_ = false;
};

}  // namespace support
