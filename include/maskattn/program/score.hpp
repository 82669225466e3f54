// `maskattn score`: compares output with references.
#pragma once

#include <algorithm>
#include <iostream>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "maskattn/program/machine.hpp"
#include "maskattn/text/bleu.hpp"
#include "maskattn/text/lines.hpp"

namespace maskattn::detail::cli {

struct ScoreBleu {
  std::vector<std::string> references;
  std::string file = "-";
  std::string tokenize = "13a";
  bool json = false;

  void run(const Machine& /*machine*/) const;
};

inline void ScoreBleu::run(const Machine& /*machine*/) const {
  if (std::ranges::count(references, "-") + (file == "-" ? 1 : 0) > 1)
    throw UsageError("stdin can hold only one of the files");
  const auto name = [](const std::string& path) { return path == "-" ? "stdin" : path; };
  std::vector<std::vector<std::string>> wanted;
  wanted.reserve(references.size());
  for (const std::string& path : references) wanted.push_back(read_lines(path));
  const std::vector<std::string> hypotheses = read_lines(file);
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    require(wanted[i].size() == hypotheses.size(), "line counts differ: ", name(file), " has ", hypotheses.size(),
            " and ", name(references[i]), " has ", wanted[i].size(), "; each hypothesis needs one reference");
  }
  require(!hypotheses.empty(), name(file), ": is empty, so there is nothing to score");

  const BleuScore bleu =
      corpus_bleu(hypotheses, wanted, {tokenize == "none" ? BleuTokenizer::none : BleuTokenizer::v13a});
  if (!bleu.note.empty()) std::cerr << bleu.note << '\n';
  if (json) {
    std::cout << nlohmann::ordered_json{{"score", bleu.score},
                                        {"signature", bleu.signature},
                                        {"precisions", bleu.precisions},
                                        {"brevity_penalty", bleu.brevity_penalty},
                                        {"hypothesis_length", bleu.hypothesis_length},
                                        {"reference_length", bleu.reference_length}}
              << '\n';
  } else {
    std::cout << bleu << '\n';
  }
}

}  // namespace maskattn::detail::cli
