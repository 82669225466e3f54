// `maskattn embed`: a vector for each line, as JSON or in a .npy file.
#pragma once

#include <array>
#include <charconv>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "maskattn/files/npy.hpp"
#include "maskattn/program/text_batches.hpp"

namespace maskattn::detail::cli {

/// With the fewest digits that give each float back.
inline std::string json_array(std::span<const float> numbers) {
  std::string text = "[";
  std::array<char, 32> digits{};
  for (const float x : numbers) {
    if (text.size() > 1) text += ',';
    text.append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), x).ptr);
  }
  return text + ']';
}

class Embed : EncoderCommand {
 public:
  void declare(CLI::App& command) {
    declare_shared(command, "Write to this file; if it ends in .npy, as one array (default: stdout)", nullptr);
    command.add_option("--prompt", prompt_, "Put the model's prompt of this name, such as query, before every text")
        ->type_name("NAME")
        ->excludes("--source-prefix");
  }

  void run(DeviceFlags& device) const {
    const AnyModel model = load(device, prompt_);
    require(model.objective() == Objective::embedder, model_name(), ": this is ", in_words(model.objective()),
            ", which gives no embeddings");
    SentenceReader texts = open_texts();
    if (extension_of(output()) == ".npy") {
      write_array(model, texts);
    } else {
      write_lines(model, texts);
    }
  }

 private:
  void write_lines(const AnyModel& model, SentenceReader& texts) const {
    OutputFile out(output());
    for_each_batch(texts, [&](const std::vector<std::string>& batch) {
      for (const std::vector<float>& vector : model.embed(batch)) out.stream() << json_array(vector) << '\n';
      out.flush();
    });
    out.flush();
  }

  void write_array(const AnyModel& model, SentenceReader& texts) const {
    const std::filesystem::path folder = std::filesystem::absolute(output()).parent_path();
    require(std::filesystem::is_directory(folder), output(), ": cannot write: there is no such folder");
    std::vector<float> all;
    for_each_batch(texts, [&](const std::vector<std::string>& batch) {
      for (const std::vector<float>& vector : model.embed(batch)) all.insert(all.end(), vector.begin(), vector.end());
    });
    const Index columns = model.config().head.embedding_dim(model.config().dim);
    write_npy_array<float>(output(), {std::ssize(all) / columns, columns}, all);
  }

  std::string prompt_;
};

}  // namespace maskattn::detail::cli
