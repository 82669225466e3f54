// The controls of the emulated GPU, for tests.
#pragma once

#include <cstddef>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

namespace emulator {

/// Of the lanes in a warp, the warps in a block and the blocks in a grid. A race shows in at least one of the two.
enum class Order { ascending, descending };

enum class Machine { working, no_driver, no_device };

/// A call of `sync_block` in the source. All instances of a template share it.
struct Barrier {
  std::string_view file;
  int line = 0;

  bool operator==(const Barrier&) const = default;
};

/// A kernel keeps the settings that it was launched under, however late it runs.
struct Settings {
  Order order = Order::ascending;
  Barrier skipped{};  ///< Does nothing, as if it had been deleted.
  Machine machine = Machine::working;
  std::size_t memory_limit = std::numeric_limits<std::size_t>::max();  ///< On `Counters::live_bytes`.
  std::size_t shared_limit = std::numeric_limits<std::size_t>::max();  ///< Of a block, if less than an A100's.
  bool refuse_host_pointers = true;  ///< Among a kernel's arguments. Only GCC's builds can look for them.
};

/// Applies settings to every host thread for as long as it lives.
class Scope {
 public:
  explicit Scope(const Settings& settings);
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope();

 private:
  Settings outer_;
};

/// Since the process began. All but the last count calls, whether or not the work has run yet.
struct Counters {
  std::size_t launches = 0;
  std::size_t products = 0;    ///< Calls of cuBLAS.
  std::size_t host_waits = 0;  ///< A download to pageable memory is one too.
  std::size_t uploads = 0;
  std::size_t downloads = 0;
  std::size_t live_bytes = 0;
  std::size_t pool_bytes = 0;            ///< The most that the pool had lent at once, since it was last trimmed.
  std::size_t pool_growths = 0;          ///< Allocations that raised `pool_bytes`.
  std::size_t tensor_core_products = 0;  ///< That warps have run.
};

Counters counters();

/// Those that kernels have reached, in the order of their first use. Queued kernels have reached none.
std::vector<Barrier> barriers_reached();

/// Runs all queued work, then forgets the fault, which a real GPU never does. Returns its description, if any.
std::string clear_fault();

}  // namespace emulator
