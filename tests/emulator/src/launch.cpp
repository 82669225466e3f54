// Checks a kernel's launch and queues it.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <string_view>

#include "gpu.hpp"
#include "scheduler.hpp"

namespace emulator::detail {
namespace {

/// Whether a word is the address of memory that a real GPU could not reach, although the emulated one could.
bool is_host_pointer(std::uintptr_t word) {
  // Stacks, heaps and position-independent code lie higher. A pair of ints, and a sanitizer's shadow, lie lower.
  if (word < std::uintptr_t{1} << 45) return false;
  // NOLINTBEGIN(performance-no-int-to-ptr)
  const auto* address = reinterpret_cast<const void*>(word);
  auto* page = reinterpret_cast<void*>(word - word % sysconf(_SC_PAGESIZE));
  // NOLINTEND(performance-no-int-to-ptr)
  if (gpu().heap.contains(address) || gpu().is_pinned(address, 0)) return false;
  unsigned char resident = 0;
  return mincore(page, 1, &resident) == 0;  // fails unless something is mapped there
}

}  // namespace

std::string name_of(const Launch& launch) {
  constexpr std::string_view before = "Kernel = ";
  std::string_view name = launch.signature;
  if (const std::size_t at = name.find(before); at != std::string_view::npos) name.remove_prefix(at + before.size());
  return std::string(name.substr(0, name.find_first_of("<;]")));  // a mask's type can fill pages
}

cudaError_t start(Launch launch, cudaStream_t stream) {
  return call([&] {
    if (launch.blocks <= 0) return cudaErrorInvalidConfiguration;
    if (launch.shared_bytes > std::min(most_shared_bytes, gpu().settings.shared_limit)) return cudaErrorInvalidValue;
    ++gpu().counters.launches;

    // Looked for now, while whatever it points at is still mapped.
    const auto found = std::ranges::find_if(launch.arguments, is_host_pointer);
    if (gpu().settings.refuse_host_pointers && found != launch.arguments.end()) {
      const std::size_t byte = (found - launch.arguments.begin()) * sizeof(void*);
      const std::string what = concat("a pointer to host memory at byte ", byte, " of ", name_of(launch));
      return gpu().submit(stream, [what] { gpu().raise(cudaErrorIllegalAddress, what); });
    }
    return gpu().submit(stream,
                        [queued = std::move(launch), settings = gpu().settings] { run_grid(queued, settings); });
  });
}

}  // namespace emulator::detail
