// Tiny models of each pretrained family, as transformers saved them. tests/parity/tiny_models.py makes them.
#pragma once

#include <array>
#include <functional>
#include <maskattn/text/settings.hpp>
#include <maskattn/translation.hpp>

#include "support/files.hpp"
#include "support/models.hpp"
#include "support/numbers.hpp"

namespace support {

/// t5 and marian are stored as F32, bart as F16, and flan as BF16 in shards, with only a tokenizer.json.
inline constexpr std::array families{"t5", "flan", "bart", "marian"};

inline std::filesystem::path tiny_model(const std::string& family) {
  return support::test_file("pipeline/pretrained/") + family;
}

inline Json read_json(const std::filesystem::path& file) { return Json::parse(read_file(file)); }

/// The pair on which transformers gave the logits in expected.safetensors.
inline ParallelText known_pair() {
  const Json pair = read_json(tiny_model("t5") / "expected.json").at("pair");
  return {"in.txt", "out.txt", {pair[0].get<std::string>()}, {pair[1].get<std::string>()}};
}

template <class Model>
std::vector<double> logits_of(const Translator<Model>& translator) {
  const Model& model = translator.model;
  const PairBatch batch(translator.examples(known_pair()));
  const auto input = batch.input.tokens(detail::markers_of(model.config()));
  return numbers(model.logits({}, model.decode({}, input, batch.input.sequences(), model.encode({}, batch.source))));
}

/// What transformers or peft gave for `known_pair`.
inline std::vector<float> expected_logits(const std::string& name) {
  return SafetensorsReader(tiny_model(name) / "expected.safetensors").read<float>("logits");
}

/// A copy of a tiny model, to change.
struct TinyCopy : TempDir {
  explicit TinyCopy(const std::string& name) { add_files_of(name); }

  void add_files_of(const std::string& name) const {
    namespace fs = std::filesystem;
    fs::copy(tiny_model(name), path(), fs::copy_options::recursive | fs::copy_options::overwrite_existing);
  }

  void edit(const char* file, const std::function<void(Json&)>& change) const {
    Json json = read_json(*this / file);
    change(json);
    write_file(*this / file, json.dump());
  }

  void set(const char* key, const Json& value, const char* file = "config.json") const {
    edit(file, [&](Json& json) { json[key] = value; });
  }

  void drop_tensor(const std::string& dropped) const { all_but(dropped).save(*this / "model.safetensors"); }

  void set_tensor(const std::string& name, const std::vector<std::int64_t>& shape, std::vector<float> values) const {
    SafetensorsWriter out = all_but(name);
    out.add(name, shape, std::move(values));
    out.save(*this / "model.safetensors");
  }

  /// Stores a multiple of one tensor under another name.
  void copy_tensor(const std::string& from, const std::string& to, float factor = 1) const {
    const SafetensorsReader in(*this / "model.safetensors");
    std::vector<float> values = in.read<float>(from);
    for (float& value : values) value *= factor;
    set_tensor(to, in.shape(from), std::move(values));
  }

  Translator<> load() const { return Translator<>::load(path()); }

 private:
  SafetensorsWriter all_but(const std::string& dropped) const {
    const SafetensorsReader in(*this / "model.safetensors");
    SafetensorsWriter out;
    for (const std::string& name : in.names()) {
      if (name != dropped) out.add(name, in.shape(name), in.read<float>(name));
    }
    return out;
  }
};

}  // namespace support
