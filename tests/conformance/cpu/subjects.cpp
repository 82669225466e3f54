// The subjects of test_conformance_cpu.
#include <maskattn/backend/cpu/scope.hpp>

#include "conformance/subject.hpp"

void conformance::for_each_subject(const SubjectVisitor& visit) {
  visit({"Cpu<double>", Arithmetic::fp64, scenarios_on<Cpu<double>>()});
  visit({"Cpu<float>", Arithmetic::fp32, scenarios_on<Cpu<float>>()});
  if (CpuScope::supports(Precision::bf16)) {
    const CpuScope scope({.precision = Precision::bf16});
    visit({"Cpu<float> in bf16", Arithmetic::bf16, scenarios_on<Cpu<float>>()});
  }
}
