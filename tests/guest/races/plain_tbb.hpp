// What the CPU backend uses of oneTBB, on plain threads. ThreadSanitizer cannot see how the real library orders its
// tasks, unless that is built with it, and so would report every parallel loop.
#pragma once

#include <future>

// NOLINTBEGIN(readability-identifier-naming)
namespace tbb {

template <class Index>
class blocked_range {
 public:
  /// The grain is ignored, so that the loops of a small model are divided too.
  blocked_range(Index begin, Index end, Index /*grain*/ = 1) : begin_(begin), end_(end) {}

  Index begin() const { return begin_; }
  Index end() const { return end_; }
  bool is_divisible() const { return end_ - begin_ > 1; }

 private:
  Index begin_;
  Index end_;
};

struct task_group_context {
  enum Kind { isolated };
  explicit task_group_context(Kind /*kind*/) {}
};

/// Runs one half of the range on another thread.
template <class Index, class Body>
void parallel_for(const blocked_range<Index>& range, const Body& body, task_group_context& /*group*/) {
  const Index middle = (range.begin() + range.end()) / 2;
  auto other = std::async(std::launch::async, [&] { body({middle, range.end()}); });
  body({range.begin(), middle});
  other.get();
}

namespace this_task_arena {
void isolate(const auto& work) { work(); }
}  // namespace this_task_arena

}  // namespace tbb
// NOLINTEND(readability-identifier-naming)
