// A stream of convolutions neither allocates nor locks after a reservation.
#include <maskattn/layers.hpp>

#include "realtime/counters.hpp"
#include "support/numbers.hpp"

using namespace maskattn;

TEST_CASE("after a reservation, convolutions stream without allocating") {
  if (!support::can_count()) return;
  const Conv1d<> strided(Rng(1), 1, 32, 10, {.stride = 5, .causal = true});
  const Conv1d<> depthwise(Rng(2), 32, 32, 7, {.dilation = 3, .groups = 32, .causal = true});
  const Conv1d<> dense(Rng(3), 32, 48, 3, {.stride = 2, .causal = true});
  const Conv1d<> grouped(Rng(4), 48, 48, 3, {.groups = 4, .causal = true});
  const auto model = [&](const Context<>& context, const Var<>& x) {
    return grouped(context, dense(context, depthwise(context, strided(context, x))));
  };
  const auto x = Tensor<>::normal({2, 1000, 1}, Rng(5));
  const Tensor<> whole = model({}, x).value();

  Stream stream({.channels = 2});
  release_cached_memory();
  const Reservation reserved([&] { stream(model, x.slice(1, 0, 10)); });
  Var<> last;
  const support::Calls calls = support::calls_in([&] {
    stream.reset();
    for (Index t = 0; t < 1000; t += 10) last = stream(model, x.slice(1, t, 10));
  });
  CHECK(calls.allocations == 0);
  CHECK(calls.locks == 0);
  CHECK(support::distance(last, whole.slice(1, 99, 1)) < 1e-5);
}
