// Compares the DMAN, CCAN and MAN blocks with outputs and gradients recorded from the papers' own code:
// LibertFan/MAN 95d8801 and alphadl/CCAN 23064ec, run in PyTorch in float32.
//
// The metadata of authors.safetensors lists the cases. Each has the tensors <case>/x, y, dy, dx, weights/<name> and
// gradients/<name>, and memory and dmemory if it has cross-attention. The loss is sum(y * dy).
#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "maskattn/files/safetensors.hpp"
#include "maskattn/maskattn.hpp"

using namespace maskattn;

namespace {
namespace authors {

constexpr double tolerance = 2e-5;

/// The largest difference, over the largest expected magnitude or 1. Infinite for a NaN or a wrong size.
double relative_error(const std::vector<float>& found, const std::vector<float>& expected) {
  constexpr double infinite = std::numeric_limits<double>::infinity();
  if (found.size() != expected.size()) return infinite;
  double difference = 0;
  double largest = 1;
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (!std::isfinite(found[i]) || !std::isfinite(expected[i])) return infinite;
    difference = std::max<double>(difference, std::abs(found[i] - expected[i]));
    largest = std::max<double>(largest, std::abs(expected[i]));
  }
  return difference / largest;
}

/// The relative error of each recorded tensor, by name.
using Errors = std::map<std::string, double>;

/// Runs one case. `spoiled` reverses DMAN's offset weights and widens CCAN's window, which the comparison must notice.
template <class Sublayers>
Errors errors_of(const SafetensorsReader& file, const std::string& name, const nlohmann::json& settings, bool spoiled) {
  using B = Cpu<float>;
  const auto read = [&](const std::string& item) {
    const auto& extents = file.shape(name + '/' + item);
    return Tensor<>(Shape(std::vector<Index>(extents.begin(), extents.end())), file.read<float>(name + '/' + item));
  };
  const auto sizes = nlohmann::json::parse(file.metadata().at("sizes"));
  const ModelConfig config{.dim = sizes["dim"],
                           .heads = sizes["heads"],
                           .ffn_dim = sizes["ffn_dim"],
                           .norm = settings.value("post_norm", false) ? Norm::post : Norm::pre,
                           .attention_activation = settings.value("relu", false) ? Activation::relu : Activation::none,
                           .reach = sizes["reach"],
                           .ccan_window = settings.value("window", 0) + (spoiled ? 1 : 0)};
  Parameters<B> parameters;
  const typename Sublayers::template Block<B> block(MaskSetup<B>{Setup<B>(parameters, Rng(1)), config});
  for (const auto& parameter : parameters) {
    const Tensor<> stored = read("weights/" + parameter.name());
    auto values = stored.to_vector();
    if (spoiled && parameter.name().ends_with("mask.offset")) std::ranges::reverse(values);
    parameter.assign(Tensor<>(stored.shape(), values));
  }

  Tape tape;
  Gradients<B> gradients;
  const Var<> x = tape.variable(read("x"));
  Flow<B> flow{Sequences(file.read<Index>("lengths")), settings.value("causal", false)};
  const bool has_memory = file.contains(name + "/memory");
  if (has_memory) flow.memory = {tape.variable(read("memory")), Sequences(file.read<Index>("memory_lengths"))};
  const Var<> y = block({.tape = &tape, .gradients = &gradients}, x, flow);
  tape.backward(sum(y * read("dy")));

  Errors errors;
  const auto compare = [&](const std::string& item, const Tensor<>& found) {
    errors[item] = relative_error(found.to_vector(), read(item).to_vector());
  };
  compare("y", y.value());
  compare("dx", x.grad());
  if (has_memory) compare("dmemory", flow.memory.rows.grad());
  for (const auto& parameter : parameters) compare("gradients/" + parameter.name(), gradients[parameter]);
  for (const std::string& stored : file.names()) {
    if (stored.starts_with(name + "/gradients/")) CHECK(errors.contains(stored.substr(name.size() + 1)));
  }
  return errors;
}

/// Calls `check(errors, must_differ)` for each case. One must differ: the authors clamp the mask at 1e-10, whereas
/// this library follows the paper's formula.
void for_each_case(bool spoiled, const auto& check) {
  const std::map<std::string, decltype(&errors_of<Stack<DMAN>>)> by_stack{
      {"dman", errors_of<Stack<DMAN>>},
      {"ccan", errors_of<Stack<CCAN>>},
      {"dman,san,ffn", errors_of<Stack<DMAN, SAN, FFN>>},
      {"dman,san,cross,ffn", errors_of<Stack<DMAN, SAN, Cross, FFN>>}};
  const SafetensorsReader file(support::test_file("pipeline/authors.safetensors"));
  const auto cases = nlohmann::json::parse(file.metadata().at("cases"));
  REQUIRE(cases.size() == 10);
  for (const auto& entry : cases.items()) {
    INFO("case ", entry.key());
    const nlohmann::json& settings = entry.value();
    check(by_stack.at(settings["stack"])(file, entry.key(), settings, spoiled), settings.value("must_differ", false));
  }
}

/// The difference must be a finite one, so that a NaN cannot pass for it.
void check_differs(const Errors& errors) {
  double worst = 0;
  for (const auto& entry : errors) worst = std::max(worst, entry.second);
  CHECK(std::isfinite(worst));
  CHECK(worst >= tolerance);
}

}  // namespace authors
}  // namespace

TEST_CASE("DMAN, CCAN and MAN blocks give the outputs and gradients of the authors' code") {
  int differing = 0;
  authors::for_each_case(false, [&](const authors::Errors& errors, bool must_differ) {
    if (must_differ) {
      ++differing;
      authors::check_differs(errors);
      return;
    }
    for (const auto& entry : errors) CHECK_MESSAGE(entry.second < authors::tolerance, entry.first);
  });
  CHECK(differing == 1);
}

TEST_CASE("the comparison with the authors' code notices a spoiled mask, a NaN and a wrong size") {
  authors::for_each_case(true, [](const authors::Errors& errors, bool) { authors::check_differs(errors); });
  CHECK(std::isinf(authors::relative_error({std::numeric_limits<float>::quiet_NaN(), 1}, {1, 1})));
  CHECK(std::isinf(authors::relative_error({1}, {1, 1})));
}
