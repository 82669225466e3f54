// The input of `maskattn embed` and `classify`: texts or pairs of texts, in batches as they arrive.
#pragma once

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/program/device_flags.hpp"
#include "maskattn/program/flags.hpp"
#include "maskattn/program/generate.hpp"
#include "maskattn/program/input_flags.hpp"
#include "maskattn/program/output_file.hpp"

namespace maskattn::detail::cli {

/// Calls `answer(rows)` with a bounded number of the rows that have arrived. So a file is batched, and a line that is
/// typed is answered at once. The rows before a faulty one are answered before its error is thrown.
template <class Reader, class Answer>
void for_each_batch(Reader& reader, const Answer& answer) {
  constexpr std::size_t most = 1024;
  std::vector<typename decltype(reader.next())::value_type> rows;
  const auto flush = [&] {
    if (!rows.empty()) answer(std::exchange(rows, {}));
  };
  try {
    while (auto row = reader.next()) {
      rows.push_back(std::move(*row));
      if (rows.size() == most || !reader.ready()) flush();
    }
  } catch (const Error&) {
    flush();
    throw;
  }
  flush();
}

/// The flags that `embed` and `classify` share.
class EncoderCommand {
 protected:
  void declare_shared(CLI::App& command, const char* output_help, const char* second_column) {
    command.add_option("MODEL", model_, model_help)->required();
    command.add_option("FILE", file_, "The texts, one on each line (default: stdin)");
    command.add_option("-o,--output,--out", output_, output_help)->type_name("FILE");
    input_.add_encoding(command);
    input_.add_table(command, "--src-column,--column", second_column);
    settings_.add_switch(command, "--truncate", "Read only the start of a long text, rather than all its windows",
                         {"truncate=true"});
    settings_.add(command, "--window", "Tokens to read at once (default: the model's)");
    settings_.add(command, "--source-prefix", "Put exactly this before every text")->type_name("TEXT");
    settings_.add_set(command);
  }

  AnyModel load(DeviceFlags& device, const std::string& prompt = {}) const {
    refuse_to_overwrite(output_, {file_});
    AnyModel model = device.load(model_);
    from_flags([&] {
      if (!prompt.empty()) model.use_task(prompt);
      settings_.apply(model.text);
      settings_.check_used(model.search, model.objective());
      model.text.check(model.config());
    });
    return model;
  }

  SentenceReader open_texts() const { return {file_, input_.table_of(file_, TextSide::source), input_.options()}; }

  TableReader open_pairs() const {
    TableReader table(file_, input_.corpus({"", "", file_}, "--", false, {}).layout, input_.options());
    if (!table.note().empty()) print_note(table.note());
    return table;
  }

  const std::string& model_name() const { return model_; }
  const std::string& output() const { return output_; }

 private:
  std::string model_;
  std::string file_ = "-";
  std::string output_ = "-";
  InputFlags input_;
  SettingFlags settings_;
};

}  // namespace maskattn::detail::cli
