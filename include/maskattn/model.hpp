// `load_model`: any model's folder in one call. It needs the target `maskattn::io`. With `maskattn::compiled` this is a
// light header, without Eigen or any template on a model.
#pragma once

#include <filesystem>
#include <optional>

#include "maskattn/backend/isa.hpp"
#include "maskattn/pipeline/any_model.hpp"
#include "maskattn/pipeline/export.hpp"

namespace maskattn {

struct ModelOptions {
  std::optional<Precision> precision{};  ///< By default, that of the scope in which the model is called.
  ProgramDevice device{};                ///< By default the CPU, with the standard sublayers.
  Kept weights = Kept::exact;
};

inline namespace MASKATTN_ISA {

/// From a folder of ours, from a Hugging Face folder, or by the hub name of a model that is in the Hugging
/// Face cache. The model is then in memory, and needs its files no longer.
MASKATTN_API AnyModel load_model(const std::filesystem::path& path, const ModelOptions& options = {});

}  // namespace MASKATTN_ISA
}  // namespace maskattn

#if MASKATTN_DEFINES
#include "maskattn/model_impl.hpp"
#endif
