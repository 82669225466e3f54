// The optimiser, whole training steps and a beam search.
#pragma once

#include <maskattn/decode/generate.hpp>
#include <maskattn/train/trainer.hpp>
#include <string>
#include <vector>

#include "conformance/scenarios/variables.hpp"
#include "support/small_model.hpp"

namespace conformance {

/// Each step's gradient norm, and the weights after step t under the name "t".
template <Backend B>
Results optimize(const OptimizerProblem& p) {
  const Parameter<B> w("w", tensor<B>(p.start));
  AdamW<B> adam({w}, {.epsilon = p.epsilon, .weight_decay = p.weight_decay, .clip_norm = p.clip_norm});
  Results results;
  for (std::size_t t = 0; t < p.gradients.size(); ++t) {
    Tape tape;
    Gradients<B> gradients;
    const Var<B> weights = Context<B>{&tape, &gradients}(w);
    tape.backward(sum(weights * tensor<B>(w.shape(), p.gradients[t])));
    results["norms"].push_back(adam.step(gradients, p.rate));
    results[std::to_string(t)] = numbers(w.value());
  }
  return results;
}

/// A parameter's result is its mean change in units of the rate.
template <Backend B>
Results train(const TrainingProblem& p) {
  // A large epsilon, as Adam would blow up the rounding in gradients that are zero, such as those of the keys' bias.
  const TrainConfig training{.steps = p.steps,
                             .rate = 0.05,
                             .warmup = 0,
                             .schedule = Schedule::constant,
                             .batch_tokens = p.batch_tokens,
                             .consistency = p.consistency,
                             .epsilon = 0.1,
                             .weight_decay = 0.01,
                             .shard_tokens = p.shard_tokens};
  ModelConfig config = support::small_config();
  config.activation = p.activation;
  support::Man<B> model(config, Rng(1));
  const std::vector<Example> corpus = support::reversals(16);

  Results results;
  for (const Parameter<B>& w : model.parameters()) results[w.name()] = numbers(w.value());
  Trainer(model, corpus, training).run([&](const StepReport& report) {
    results["losses"].push_back(report.loss);
    results["gradient norms"].push_back(report.gradient_norm);
    p.after_step();
  });
  for (const Parameter<B>& w : model.parameters()) {
    const Numbers after = numbers(w.value());
    Numbers& change = results[w.name()];
    for (std::size_t i = 0; i < after.size(); ++i)
      change[i] = (after[i] - change[i]) / (training.steps * training.rate);
  }
  results["loss without dropout"] = {evaluate(model, corpus)};
  return results;
}

/// The outputs, each followed by the end token, and their log-probabilities by the search and by a whole pass.
template <Backend B>
Results search() {
  const support::Man<B> model(support::small_config(), Rng(1));
  const std::vector<Tokens> sources = support::sources_of(support::reversals(5));
  const std::vector<Hypothesis> found = generate(model, sources, {.beam = 3, .max_length = 6, .batch_size = 3});
  Results results;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    for (const Token token : found[i].tokens) results["tokens"].push_back(token);
    results["tokens"].push_back(token::end);
    results["searched"].push_back(found[i].log_probability);
    const std::vector<Example> pair{{sources[i], found[i].tokens}};
    results["scored"].push_back(-model.loss({}, PairBatch(pair)).total.item());
  }
  return results;
}

}  // namespace conformance
