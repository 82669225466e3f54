// Converts text of any encoding to UTF-8 with iconv, and normalises it to NFC with utf8proc.
#pragma once

#include <iconv.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <new>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "maskattn/core/error.hpp"
#include "maskattn/text/unicode.hpp"

namespace maskattn::detail {

/// Turns a file's bytes into UTF-8 as they arrive. A byte-order mark decides the encoding. Without one it is the
/// fallback, unless the first text beyond ASCII is valid UTF-8: so one fallback serves a command whose files differ.
class Decoder {
 public:
  /// `fallback` is any name that iconv knows, or empty for none.
  explicit Decoder(const std::string& fallback) {
    if (!fallback.empty()) use(fallback);
    may_be_utf8_ = converter_ != nullptr;
  }

  /// Takes whole characters from `bytes` and appends them to `text`. What cannot be decoded becomes invalid UTF-8.
  void decode(std::string& bytes, std::string& text, bool ended) {
    if (at_start_ && !read_byte_order_mark(bytes, ended)) return;
    const std::size_t certain = may_be_utf8_ ? try_utf8(bytes, ended) : bytes.size();
    if (converter_ != nullptr) return convert(bytes, certain, text, ended);
    text += bytes;
    bytes.clear();
  }

  /// Of the encoding that is being converted. Empty for UTF-8.
  const std::string& name() const { return name_; }

 private:
  struct Close {
    void operator()(iconv_t converter) const { iconv_close(converter); }
  };

  void use(const std::string& name) {
    converter_.reset();
    name_.clear();
    std::string spelled = lower_case(name);
    std::ranges::replace(spelled, '_', '-');
    if (spelled == "utf-8" || spelled == "utf8" || spelled == "utf-8-sig") return;
    // Python's spelling is the usual one, but iconv's has no hyphen.
    iconv_t opened = iconv_open("UTF-8", (spelled.starts_with("latin-") ? spelled.erase(5, 1) : name).c_str());
    require(reinterpret_cast<std::intptr_t>(opened) != -1, "there is no encoding '", name,
            "'. Try latin-1, windows-1252 or utf-16le; iconv -l lists all");
    converter_.reset(opened);
    name_ = name;
  }

  /// False while there are too few bytes to tell.
  bool read_byte_order_mark(std::string_view bytes, bool ended) {
    constexpr auto marks = std::to_array<std::pair<std::string_view, const char*>>({{"\xEF\xBB\xBF", "UTF-8"},
                                                                                    {{"\xFF\xFE\0\0", 4}, "UTF-32LE"},
                                                                                    {{"\0\0\xFE\xFF", 4}, "UTF-32BE"},
                                                                                    {"\xFF\xFE", "UTF-16LE"},
                                                                                    {"\xFE\xFF", "UTF-16BE"}});
    for (const auto& [mark, encoding] : marks) {
      if (!ended && bytes.size() < mark.size() && mark.starts_with(bytes)) return false;
      if (!bytes.starts_with(mark)) continue;
      use(encoding);
      may_be_utf8_ = false;
      break;
    }
    at_start_ = false;
    return true;
  }

  /// Chooses UTF-8 or the fallback once a non-ASCII line is complete. Returns how many bytes can be decoded now.
  std::size_t try_utf8(std::string_view bytes, bool ended) {
    const std::size_t first = std::ranges::find_if_not(bytes, is_ascii) - bytes.begin();
    if (first == bytes.size()) return first;
    std::size_t whole = ended ? bytes.size() : bytes.find_last_of("\r\n") + 1;
    if (whole <= first && bytes.size() - first < 4096) return first;
    whole = std::max(whole + 3, bytes.size()) - 3;  // the last character may be cut
    if (valid_utf8_size(bytes) >= whole && bytes.find('\0') == std::string_view::npos) use("UTF-8");
    may_be_utf8_ = false;
    return bytes.size();
  }

  void convert(std::string& bytes, std::size_t count, std::string& text, bool ended) {
    char* from = bytes.data();
    const auto run = [&](char** input) {
      std::array<char, 4096> buffer{};
      char* to = buffer.data();
      std::size_t space_left = buffer.size();
      const bool done = iconv(converter_.get(), input, &count, &to, &space_left) != static_cast<std::size_t>(-1);
      const int error = done ? 0 : errno;
      text.append(buffer.data(), to);
      return error;
    };
    int error = E2BIG;
    while (error == E2BIG) error = run(&from);
    if (ended && error == 0) error = run(nullptr);  // some encodings hold a letter back, in case an accent follows
    const bool awaits_rest = error == EINVAL && !ended;
    if (error != 0 && !awaits_rest) text += '\xFF';
    bytes.erase(0, error == 0 || awaits_rest ? from - bytes.data() : std::string::npos);
  }

  std::unique_ptr<std::remove_pointer_t<iconv_t>, Close> converter_;
  std::string name_;
  bool at_start_ = true;
  bool may_be_utf8_ = false;
};

/// Valid UTF-8 in Unicode's form NFC, where a letter and its accent are one character if there is such a one.
inline std::string to_nfc(std::string_view text) {
  constexpr int most_marks = 1000;  // on one letter. Ordering them takes quadratic time, and no language has 30
  bool plain = true;
  int marks = 0;
  for (std::size_t position = 0; position < text.size() && marks <= most_marks;) {
    const auto character = static_cast<utf8proc_int32_t>(next_character(text, position));
    const auto category = character < 0x300 ? UTF8PROC_CATEGORY_CN : utf8proc_category(character);
    plain = plain && (character < 0x300 || (character >= 0x2010 && character <= 0x20CF));  // quotes, dashes, currencies
    marks = category >= UTF8PROC_CATEGORY_MN && category <= UTF8PROC_CATEGORY_ME ? marks + 1 : 0;
  }
  if (plain || marks > most_marks) return std::string(text);

  const auto nfc = static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE);
  utf8proc_uint8_t* bytes = nullptr;
  const auto size = utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &bytes, nfc);
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> owner(bytes, [](void* block) { std::free(block); });
  if (size < 0) throw std::bad_alloc();
  return {reinterpret_cast<const char*>(bytes), static_cast<std::size_t>(size)};
}

}  // namespace maskattn::detail
