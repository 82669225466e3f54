// Ctrl-C and its like, as a request to save and stop.
#pragma once

#include <array>
#include <atomic>
#include <csignal>
#include <cstddef>
#include <ctime>
#include <utility>

namespace maskattn::detail::cli {

/// Ends the program with status 128 + `signal`, as a shell reports one that the signal has ended.
struct Stopped {
  int signal;
};

/// Catches the signals from the first call of `received` on. Before that there is nothing to lose.
class StopSignals {
 public:
  StopSignals() = default;
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;
  ~StopSignals() {
    for (std::size_t i = 0; i < signals.size() && listening_; ++i) (void)std::signal(signals[i], before_[i]);
  }

  /// The first signal that has come, or 0.
  int received() {
    if (std::exchange(listening_, true)) return first;
    first = 0;
    for (std::size_t i = 0; i < signals.size(); ++i) {
      before_[i] = std::signal(signals[i], handle);
      const bool always_stops = signals[i] == SIGINT || signals[i] == SIGTERM;
      if (before_[i] == SIG_IGN && !always_stops) (void)std::signal(signals[i], SIG_IGN);  // as under nohup
    }
    return first;
  }

 private:
#if defined(SIGUSR1)
  // A terminal that closes sends SIGHUP, and ends whatever reads stderr, so that the next note raises SIGPIPE. mpirun
  // passes SIGUSR1 on, and then does not kill. Batch systems send it, SIGUSR2 or SIGXCPU when time is nearly up.
  static constexpr std::array signals{SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGUSR1, SIGUSR2, SIGXCPU};
#else
  static constexpr std::array signals{SIGINT, SIGTERM};
#endif

  /// A later Ctrl-C ends the program at once. One that comes right away is the same, sent to the process's group too.
  static void handle(int signal) {
    if (int none = 0; first.compare_exchange_strong(none, signal)) {
      first_time = std::time(nullptr);
    } else if (signal == SIGINT && first_time != 0 && std::time(nullptr) - first_time >= 2) {
      (void)std::signal(SIGINT, SIG_DFL);
      (void)std::raise(SIGINT);
    }
  }

  static inline std::atomic<int> first = 0;
  static inline std::atomic<std::time_t> first_time = 0;

  std::array<void (*)(int), signals.size()> before_{};
  bool listening_ = false;
};

}  // namespace maskattn::detail::cli
