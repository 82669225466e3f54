// After a reservation, inference neither allocates nor locks.
#include <memory>
#include <mutex>
#include <thread>

#include "realtime/counters.hpp"
#include "support/models.hpp"
#include "support/numbers.hpp"
#include "support/threads.hpp"

using namespace maskattn;
using support::Calls;
using support::calls_in;
using support::distance;

namespace {

struct Network : Module<> {
  Network(Index dim, Index layers, Positions positions)
      : Module(Rng(1)),
        input(part("input"), 3, dim),
        body(part("body"), {.layers = layers, .dim = dim, .heads = 2, .ffn_dim = 2 * dim, .positions = positions}) {}

  Var<> operator()(const Context<>& context, const Var<>& x, const Sequences& sequences = {}) const {
    return body(context, input(context, x), {sequences});
  }

  Linear<> input;
  Encoder<Stack<Windowed<8, DMAN>, FFN>> body;
};

}  // namespace

TEST_CASE("the counters see an allocation and a lock") {
  if (!support::can_count()) return;
  Tensor<> kept;
  release_cached_memory();
  CHECK(calls_in([&] { kept = Tensor<>::zeros({1000}); }).allocations > 0);
  std::mutex mutex;
  CHECK(calls_in([&] { const std::scoped_lock lock(mutex); }).locks == 1);
}

TEST_CASE("in each precision, a rehearsal of many rows covers the products of fewer") {
  if (!support::can_count()) return;
  const auto x = Tensor<>::normal({600, 272}, Rng(1));
  for (const Precision precision : {Precision::fp32, Precision::bf16, Precision::int8}) {
    const CpuScope scope({precision});
    Parameters<> weights;
    for (int i = 0; i < 8; ++i) weights.emplace_back("w", Tensor<>::normal({272, 272}, Rng(i)));
    const auto infer = [&](Index rows) {
      for (const Parameter<>& w : weights) matmul(x.slice(0, 0, rows), Context<>{}(w));
    };
    release_cached_memory();
    const Reservation reserved([&] { infer(600); });
    const Calls calls = calls_in([&] {
      for (const Index rows : {255, 144, 1, 600}) infer(rows);
    });
    CHECK(calls.allocations == 0);
    CHECK(calls.locks == 0);
  }
}

TEST_CASE("a reservation covers every shorter input, however it is divided") {
  if (!support::can_count()) return;
  const Network model(64, 2, Positions::sinusoid);
  const Encoder<Stack<DMAN, SAN, FFN>> unbounded({.layers = 1, .dim = 64, .heads = 2, .ffn_dim = 128}, Rng(2));
  const auto x = Tensor<>::normal({600, 3}, Rng(3));
  const auto infer = [&](const Sequences& s) {
    const Var pooled = mean_pool(unbounded({}, model({}, x.slice(0, 0, s.rows()), s), {s}), s);
    return softmax(concatenate({pooled, relu(pooled), Tensor<>::normal(pooled.shape(), Rng())}, -1));
  };
  const std::vector expected = infer({100, 1, 7}).value().to_vector();

  support::on_threads(4, [&] {
    release_cached_memory();
    const Reservation reserved([&] { infer({600}); });
    Var<> y;
    const Calls calls = calls_in([&] {
      for (Index rows = 600; rows > 0; rows -= 1 + rows / 50) y = infer({rows});
      for (Index count = 1; count < 200; count += 1 + count / 3) y = infer(Sequences::uniform(count, 600 / count));
      y = infer({100, 1, 7});
    });
    CHECK(calls == Calls{});
    CHECK(reserved.overruns() == 0);
    CHECK(distance(y, expected) == 0);
  });
}

TEST_CASE("a second reservation leaves the first whole") {
  if (!support::can_count()) return;
  const Network one(32, 1, Positions::none);
  const Network other(32, 4, Positions::none);
  const auto x = Tensor<>::normal({40, 3}, Rng(3));
  Stream stream;
  release_cached_memory();
  const Reservation first([&] { one({}, x); });
  const Reservation second([&] { stream(other, x.slice(0, 0, 1)); });
  CHECK(calls_in([&] { const std::array both{stream(other, x.slice(0, 0, 1)), one({}, x)}; }) == Calls{});
  CHECK(first.overruns() == 0);
}

TEST_CASE("work beyond a reservation allocates, and is counted") {
  if (!support::can_count()) return;
  const Network model(8, 1, Positions::none);
  const auto x = Tensor<>::normal({3000, 3}, Rng(3));
  release_cached_memory();
  const Reservation reserved([&] { model({}, x.slice(0, 0, 10)); });
  CHECK(model({}, x).rows() == 3000);
  CHECK(reserved.overruns() > 0);
}

TEST_CASE("another thread may read and destroy a reservation, even after its own has ended") {
  const auto reserve = [] { return std::make_unique<Reservation>([] { Tensor<>::zeros({10}); }); };
  std::unique_ptr<Reservation> theirs;
  std::thread([&] {
    theirs = reserve();
    Tensor<>::zeros({100'000});
  }).join();
  std::thread([&] {  // which may get the memory of the one before
    const std::unique_ptr<Reservation> own = reserve();
    CHECK(theirs->overruns() > 0);
    theirs.reset();
    CHECK(detail::Pool::reserved());
  })
      .join();

  std::unique_ptr<Reservation> ours = reserve();
  std::thread([&] { ours.reset(); }).join();
  CHECK_FALSE(detail::Pool::reserved());
}

TEST_CASE("a million frames take no memory, and the last still equal the offline output") {
  if (!support::can_count()) return;
  const Network model(8, 1, Positions::none);
  const auto x = Tensor<>::normal({1000, 3}, Rng(3));
  Stream stream;
  const Reservation reserved([&] { stream(model, x.slice(0, 0, 1)); });
  stream.reset();

  Var<> y;
  const Calls calls = calls_in([&] {
    for (Index t = 0; t < 1'000'000; ++t) y = stream(model, x.slice(0, t % 1000, 1));
  });
  CHECK(calls == Calls{});
  CHECK(stream.position() == 1'000'000);
  CHECK(distance(y, last_pool(model({}, x))) < 1e-5);
}
