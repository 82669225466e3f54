// The folder of a run: what it must hold before the run starts, and the checkpoints that the run puts there.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <system_error>

#include "maskattn/pipeline/model_folder.hpp"
#include "maskattn/pretrained/tokenizer_files.hpp"

namespace maskattn::detail {

/// How a run treats what its folder holds.
enum class Existing { refuse, resume, overwrite };

/// Holds the folder's lock. Without a path, it checks and saves nothing.
class RunFolder {
 public:
  RunFolder(const std::filesystem::path& path, Existing existing) : folder_(path), existing_(existing) {
    if (!path.empty()) writer_.emplace(path);
    if (existing == Existing::resume) {
      require(has(folder_.training_state()), path.string(), ": there is no checkpoint to resume from",
              has(folder_.weights()) ? ". Its model can be the init of a new run in another folder" : "");
    }
    require(existing != Existing::refuse || !has(folder_.training_state()), path.string(),
            ": holds a model already. Pass --resume or --overwrite, or choose another folder");
    for (const std::filesystem::path& file : {folder_.weights(), folder_.config(), folder_.vocabulary()}) {
      require_free(file);
    }
    if (writer_) remove_temporary_files();
  }

  /// Null if nothing is saved.
  const FolderWriter* writer() const { return writer_ ? &*writer_ : nullptr; }
  std::filesystem::path log() const { return writer_ ? folder_.log() : std::filesystem::path(); }

  bool replaces_model() const { return existing_ == Existing::overwrite && has(folder_.weights()); }

  /// Throws unless this vocabulary can be saved here.
  void check_can_save(const Vocabulary& vocabulary) const {
    for (const auto& file : vocabulary.files()) require_free(folder_.path() / file.first);
    if (vocabulary.family() && writer_) require_no_other_tokenizer(folder_.path(), vocabulary.files());
  }

 private:
  bool has(const std::filesystem::path& file) const {
    std::error_code ignored;
    return writer_ && std::filesystem::exists(file, ignored);
  }

  void require_free(const std::filesystem::path& file) const {
    require(existing_ != Existing::refuse || !has(file), file.string(),
            ": would be overwritten. Pass --overwrite, or choose another folder");
  }

  /// What a run leaves if it is killed while it fills the cache.
  void remove_temporary_files() const {
    for (const std::filesystem::path& file : files_in(folder_.cache())) {
      const std::string name = file.filename().string();
      const bool ours = name.starts_with("tokens-") || name.starts_with("vocabulary-") || name.starts_with("pipe.");
      if (std::error_code ignored; ours && file.extension().string().starts_with(".tmp")) {
        std::filesystem::remove(file, ignored);
      }
    }
  }

  ModelFolder folder_;
  Existing existing_;
  std::optional<FolderWriter> writer_;
};

}  // namespace maskattn::detail
