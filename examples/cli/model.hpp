// The program's model type. Its heavy templates are compiled once, in `sublayers.cpp` and `model.cpp`.
#pragma once

#include <maskattn/translation.hpp>

namespace cli {

using Model = maskattn::AnySeq2Seq<>;

/// What `--stack` can name.
const maskattn::SublayerRegistry<>& sublayers();

maskattn::Translator<Model> load_model(const std::string& folder);

/// Trains, and shows the progress on stderr.
maskattn::Translator<Model> train_model(maskattn::TrainingRun run);

std::vector<maskattn::Translation> translate(const maskattn::Translator<Model>& translator,
                                             std::span<const std::string> lines);

}  // namespace cli
