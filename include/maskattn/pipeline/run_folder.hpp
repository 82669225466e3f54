// The folder of a run: what it must hold before the run starts, and the checkpoints that the run puts there.
#pragma once

#include <algorithm>
#include <filesystem>
#include <optional>
#include <string>
#include <system_error>

#include "maskattn/pipeline/model_folder.hpp"
#include "maskattn/pipeline/pending_run.hpp"
#include "maskattn/pretrained/tokenizer_files.hpp"

namespace maskattn::detail {

/// How a run treats what its folder holds.
enum class Existing { refuse, resume, overwrite };

/// Holds the folder's lock. Without a path, it checks and saves nothing.
class RunFolder {
 public:
  RunFolder(const std::filesystem::path& path, Existing existing) : folder_(path), existing_(existing) {
    std::error_code ignored;
    require(existing != Existing::resume || std::filesystem::is_directory(path, ignored), path.string(),
            ": no such folder, so there is no checkpoint to resume from");
    if (!path.empty()) writer_.emplace(path);
    if (existing == Existing::resume && PendingRun::read(path)) {
      existing_ = Existing::overwrite;  // It was allowed the folder when it first started.
    } else if (existing == Existing::resume && !has(folder_.training_state())) {
      require(!has(folder_.weights()), path.string(),
              ": there is no checkpoint to resume from. Its model can be the init of a new run in another folder");
      existing_ = Existing::refuse;
    }
    require(existing_ != Existing::refuse || !has(folder_.training_state()), path.string(),
            ": holds a model already. Pass --resume or --overwrite, or choose another folder");
    for (const std::filesystem::path& file : {folder_.weights(), folder_.config(), folder_.vocabulary()}) {
      require_free(file);
    }
    if (writer_) remove_temporary_files();
  }

  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;

  /// A run that fails before it is ready, as on a mistyped path, leaves the folder as it found it.
  ~RunFolder() {
    if (withdraws_) remove_pending_run();
  }

  /// Says what is asked of a run that begins at step 1.
  void record(const PendingRun& run) {
    if (!writer_) return;
    withdraws_ = !has(folder_.pending_run());
    run.write(folder_.path());
  }

  /// The run is ready for its first step, so its record stays until the first checkpoint.
  void confirm() { withdraws_ = false; }

  /// As `FolderWriter::replace`. The same step ends a pending run.
  void save(FunctionRef<void(const ModelFolder&)> write) const {
    if (!writer_) return;
    writer_->replace([&](const std::filesystem::path& path) {
      const ModelFolder staged(path);
      write(staged);
      if (has(folder_.pending_run())) write_atomically(staged.pending_run(), [](std::ostream& /*empty*/) {});
    });
    remove_pending_run();
  }

  /// False if they are missing or damaged.
  bool weights_are_whole() const {
    if (!writer_) return true;
    try {
      const TensorFile file(folder_.weights());
      const auto is_whole = [&](const std::string& name) { return all_numbers<double>(file.read<double>(name)); };
      return std::ranges::all_of(file.names(), is_whole);
    } catch (const Error&) {
      return false;
    }
  }

  std::filesystem::path log() const { return writer_ ? folder_.log() : std::filesystem::path(); }

  bool replaces_model() const { return existing_ == Existing::overwrite && has(folder_.weights()); }

  /// Throws unless this vocabulary can be saved here.
  void check_can_save(const Vocabulary& vocabulary) const {
    for (const auto& file : vocabulary.files()) require_free(folder_.path() / file.first);
    if (vocabulary.family() && writer_) require_no_other_tokenizer(folder_.path(), vocabulary.files());
  }

 private:
  bool has(const std::filesystem::path& file) const { return writer_ && file_exists(file); }

  void remove_pending_run() const {
    std::error_code ignored;
    std::filesystem::remove(folder_.pending_run(), ignored);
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
  bool withdraws_ = false;
};

}  // namespace maskattn::detail
