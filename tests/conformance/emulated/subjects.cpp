// The subjects of test_conformance_emulated. A missing barrier shows in at least one of the two orders of threads.
#include <emulator.hpp>

#include "conformance/cuda/precisions.hpp"

void conformance::for_each_subject(const SubjectVisitor& visit) {
  for (const emulator::Order order : {emulator::Order::ascending, emulator::Order::descending}) {
    const emulator::Scope scope({.order = order});
    for_each_precision(order == emulator::Order::ascending ? "ascending threads" : "descending threads", visit);
  }
}
