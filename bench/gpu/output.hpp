// What the GPU benchmark writes: lines of JSON, and tensors for a peer. It needs no library for either.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <map>
#include <maskattn/cuda.hpp>
#include <ranges>
#include <string>
#include <string_view>
#include <type_traits>

namespace bench {

using Gpu = maskattn::Cuda<float>;

class JsonObject;

/// A number, a text without control characters, a named choice, an object, or a range of those.
template <class T>
std::string to_json(const T& x) {
  using maskattn::detail::concat;
  if constexpr (std::same_as<T, JsonObject>) {
    return x.text();
  } else if constexpr (std::is_enum_v<T>) {
    return to_json(names(x).at(static_cast<std::size_t>(x)));
  } else if constexpr (std::convertible_to<T, std::string_view>) {
    return concat(std::quoted(std::string_view(x)));
  } else if constexpr (std::ranges::range<T>) {
    std::string items;
    for (const auto& item : x) items += (items.empty() ? "" : ", ") + to_json(item);
    return '[' + items + ']';
  } else {
    return std::isfinite(static_cast<double>(x)) ? concat(std::boolalpha, std::setprecision(8), x) : "null";
  }
}

class JsonObject {
 public:
  JsonObject& add(std::string_view key, const auto& value) {
    members_ += (members_.empty() ? "" : ", ") + to_json(key) + ": " + to_json(value);
    return *this;
  }

  std::string text() const { return '{' + members_ + '}'; }

 private:
  std::string members_;
};

void print(const auto& value) { std::cout << to_json(value) << '\n' << std::flush; }

/// In the safetensors format.
inline void save(const std::map<std::string, maskattn::Tensor<Gpu>>& tensors, const std::string& file) {
  JsonObject entries;
  std::size_t end = 0;
  for (const auto& [name, tensor] : tensors) {
    const std::array offsets{end, end + tensor.size() * sizeof(float)};
    entries.add(name,
                JsonObject().add("dtype", "F32").add("shape", tensor.shape().sizes()).add("data_offsets", offsets));
    end = offsets[1];
  }
  std::string header = entries.text();
  header.resize(maskattn::detail::round_up(header.size(), 8), ' ');

  std::ofstream out(file, std::ios::binary);
  const auto put = [&](const auto& range) {
    out.write(reinterpret_cast<const char*>(range.data()), range.size() * sizeof(range[0]));
  };
  put(std::array<std::uint64_t, 1>{header.size()});
  put(header);
  for (const auto& [name, tensor] : tensors) put(tensor.to_vector());
  maskattn::detail::require(out.flush().good(), file, ": cannot be written");
}

/// Answers compare.py, whose requests are the lines `save FILE` and `time NUMBER`.
void serve(const auto& save_to, const auto& time_for) {
  for (std::string verb, argument; std::cin >> verb && std::getline(std::cin >> std::ws, argument);) {
    maskattn::detail::require(verb == "save" || verb == "time", "there is no request ", verb);
    if (verb == "time") {
      print(time_for(std::stod(argument)));
    } else {
      save_to(argument);
      print(JsonObject());
    }
  }
}

}  // namespace bench
