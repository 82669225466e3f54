// Faults and waits, and the controls that tests use.
#include "gpu.hpp"

#include <cstdint>
#include <utility>

namespace emulator {
namespace detail {
namespace {

void run_until(const std::vector<Moment>& moments) {
  const Heap::Access access(gpu().heap);
  for (const Moment moment : moments) Streams::run_until(moment);
}

}  // namespace

Gpu& gpu() {
  static Gpu& only = *new Gpu;
  return only;
}

cudaError_t Gpu::status() const {
  if (settings.machine == Machine::no_driver) return cudaErrorInsufficientDriver;
  return settings.machine == Machine::no_device ? cudaErrorNoDevice : fault;
}

void Gpu::raise(cudaError_t code, const std::string& description) {
  if (fault != cudaSuccess) return;
  fault = code;
  fault_description = description;
}

cudaError_t Gpu::submit(cudaStream_t handle, std::function<void()> work) {
  Stream* stream = streams.find(handle);
  if (stream == nullptr) return cudaErrorInvalidResourceHandle;
  streams.push(*stream, [this, work = std::move(work)] {
    if (fault == cudaSuccess) work();
  });
  return cudaSuccess;
}

cudaError_t Gpu::wait(const std::vector<Moment>& moments) {
  ++counters.host_waits;
  run_until(moments);
  return fault;
}

bool Gpu::is_pinned(const void* data, std::size_t bytes) const {
  const auto after = pinned.upper_bound(data);
  if (after == pinned.begin()) return false;
  const auto& [begin, size] = *std::prev(after);
  return reinterpret_cast<std::uintptr_t>(data) - reinterpret_cast<std::uintptr_t>(begin) + bytes <= size;
}

}  // namespace detail

using detail::gpu;

Scope::Scope(const Settings& settings) {
  const std::scoped_lock lock(gpu().mutex);
  outer_ = std::exchange(gpu().settings, settings);
}

Scope::~Scope() {
  const std::scoped_lock lock(gpu().mutex);
  gpu().settings = outer_;
}

Counters counters() {
  const std::scoped_lock lock(gpu().mutex);
  return gpu().counters;
}

std::vector<Barrier> barriers_reached() {
  const std::scoped_lock lock(gpu().mutex);
  return gpu().barriers;
}

std::string clear_fault() {
  const std::scoped_lock lock(gpu().mutex);
  detail::run_until(gpu().streams.ends());
  gpu().fault = detail::last_error = cudaSuccess;
  return std::exchange(gpu().fault_description, {});
}

}  // namespace emulator
