#include "realtime/counters.hpp"

#include <cstddef>
#include <iostream>
#include <maskattn/core/attributes.hpp>

support::Calls& support::this_threads_calls() {
  thread_local Calls calls;
  return calls;
}

#if defined(__GLIBC__) && !defined(MASKATTN_ADDRESS_SANITIZER)
#include <dlfcn.h>
#include <pthread.h>

bool support::can_count() { return true; }

// NOLINTBEGIN(bugprone-reserved-identifier, readability-*): the names and parameters are the C library's
extern "C" {

void* __libc_malloc(std::size_t bytes);
void* __libc_calloc(std::size_t count, std::size_t bytes);
void* __libc_realloc(void* block, std::size_t bytes);
void* __libc_memalign(std::size_t alignment, std::size_t bytes);
void __libc_free(void* block);

void* malloc(std::size_t bytes) noexcept {
  ++support::this_threads_calls().allocations;
  return __libc_malloc(bytes);
}

void* calloc(std::size_t count, std::size_t bytes) noexcept {
  ++support::this_threads_calls().allocations;
  return __libc_calloc(count, bytes);
}

void* realloc(void* block, std::size_t bytes) noexcept {
  ++support::this_threads_calls().allocations;
  return __libc_realloc(block, bytes);
}

void* aligned_alloc(std::size_t alignment, std::size_t bytes) noexcept {
  ++support::this_threads_calls().allocations;
  return __libc_memalign(alignment, bytes);
}

void free(void* block) noexcept {
  ++support::this_threads_calls().allocations;
  __libc_free(block);
}

int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  ++support::this_threads_calls().locks;
  return reinterpret_cast<decltype(&pthread_mutex_lock)>(dlsym(RTLD_NEXT, "pthread_mutex_lock"))(mutex);
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-*)
#else
bool support::can_count() {
  std::cout << "SKIPPED: counting needs the allocator of glibc\n";
  return false;
}
#endif
