// What was asked of a run that has no checkpoint yet. Its folder holds that until then, so that it can start again.
#pragma once

#include <filesystem>
#include <optional>
#include <ostream>
#include <string>
#include <system_error>

#include "maskattn/pipeline/model_folder.hpp"
#include "maskattn/pipeline/recipe.hpp"

namespace maskattn::detail {

struct PendingRun {
  Recipe recipe{};
  std::filesystem::path init{};
  bool tree_targets = false;

  /// Nothing if the file is absent or empty. The first checkpoint empties it, as a save can replace but not remove.
  static std::optional<PendingRun> read(const std::filesystem::path& folder) {
    const std::filesystem::path file = ModelFolder(folder).pending_run();
    std::error_code error = finish_save(folder);
    if (std::filesystem::file_size(file, error) == 0 || error) return std::nullopt;
    const std::string where = file.string();
    Json json = read_json_object(file);
    require(json["settings"].is_object(), where, ": has no settings");
    PendingRun run{.init = setting_from_json<std::string>(json["init"], {"init", ""}, where),
                   .tree_targets = setting_from_json<bool>(json["tree_targets"], {"tree_targets", ""}, where)};
    read_settings(run.recipe, json["settings"], where);
    return run;
  }

  void write(const std::filesystem::path& folder) const {
    const bool is_hub_name = !file_exists(init);
    const Json json{{"init", (is_hub_name ? init : std::filesystem::absolute(init)).string()},
                    {"tree_targets", tree_targets},
                    {"settings", settings_to_json(recipe)}};
    write_atomically(ModelFolder(folder).pending_run(), [&](std::ostream& out) {
      out << json.dump(2, ' ', false, Json::error_handler_t::replace) << '\n';
    });
  }
};

}  // namespace maskattn::detail
