// A language model on blocks of several lengths: its perplexity, its time, and the share of attention that it skips.
#include <CLI/CLI.hpp>
#include <atomic>
#include <chrono>
#include <cmath>
#include <iostream>
#include <maskattn/translation.hpp>
#include <string>
#include <vector>

using namespace maskattn;

namespace {

using Model = Translator<AnyLanguageModel<>>;

/// The pairs that causal attention computes for these blocks in one head, if it skips only what is hidden.
Index causal_pairs(const std::vector<Example>& blocks) {
  std::atomic<Index> pairs = 0;
  for (const Example& block : blocks) {
    const auto x = Tensor<>::zeros({std::ssize(block.target), 1});
    attention(x, x, x, mask::full, {.causal = true, .computed_pairs = &pairs});
  }
  return pairs;
}

void report(const Model& lm, const std::vector<Example>& blocks) {
  const auto start = std::chrono::steady_clock::now();
  const double found = perplexity(lm.model, blocks);
  const std::chrono::duration<double, std::micro> elapsed = std::chrono::steady_clock::now() - start;

  std::atomic<Index> pairs = 0;
  double tokens = 0;
  for (const Example& block : blocks) {
    const TextBatch batch(std::span(&block, 1));
    lm.model.decode({.computed_pairs = &pairs}, batch.input.tokens());
    tokens += static_cast<double>(block.target.size());
  }
  const ModelConfig& config = lm.model.config();
  const auto attends = [](const std::string& name) { return name != "ffn"; };
  const Index heads = config.layers * config.heads * std::ranges::count_if(detail::split_stack(config.stack), attends);
  const double skipped = 1 - static_cast<double>(pairs) / static_cast<double>(heads * causal_pairs(blocks));
  std::cout << "context " << lm.text.context << ": perplexity " << found << ", " << elapsed.count() / tokens
            << " microseconds for a token, " << 100 * skipped << "% of the causal tiles skipped\n";
}

}  // namespace

int main(int argc, char** argv) {
  CLI::App flags("Scores a text with a language model, in blocks of several lengths.", "maskattn_context");
  std::string folder;
  std::string file;
  std::vector<Index> contexts{256, 1024, 4096};
  flags.add_option("MODEL", folder)->required();
  flags.add_option("FILE", file)->required();
  flags.add_option("--context", contexts, "Default: 256,1024,4096")->delimiter(',');
  CLI11_PARSE(flags, argc, argv);
  try {
    Model lm = Model::load(folder);
    const ParallelText text{.sources = read_lines(file)};
    for (const Index context : contexts) {
      lm.text.context = context;
      report(lm, lm.examples(text));
    }
    return 0;
  } catch (const Error& error) {
    std::cerr << "maskattn_context: " << error.what() << '\n';
    return 1;
  }
}
