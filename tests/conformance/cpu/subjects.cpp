// The subjects of test_conformance_cpu.
#include <maskattn/backend/concept.hpp>

#include "conformance/subject.hpp"

void conformance::for_each_subject(const SubjectVisitor& visit) {
  visit({"Cpu<double>", Arithmetic::fp64, scenarios_on<Cpu<double>>()});
  visit({"Cpu<float>", Arithmetic::fp32, scenarios_on<Cpu<float>>()});
}
