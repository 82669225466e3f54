// Reads a file or pipe as lines of valid UTF-8, whichever system saved it.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <ios>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "maskattn/core/error.hpp"
#include "maskattn/core/os.hpp"
#include "maskattn/text/unicode.hpp"

namespace maskattn {

/// Reads its input once, front to back, so pipes work.
///
/// The input is UTF-8, or UTF-16 with a byte-order mark. Lines end in LF or CRLF, and the last needs no ending.
/// A lone CR ends a line only in an input that has no LF at all: elsewhere it is stray text, like U+2028, and
/// splitting there would put a parallel corpus out of step.
class LineReader {
 public:
  /// The path "-" means standard input.
  explicit LineReader(const std::filesystem::path& path)
      : file_(path == "-" ? detail::InputFile::standard_input() : detail::InputFile(path)) {}

  /// The next line without its ending, or nothing at the end. Waits for it if need be.
  /// Throws an Error that names the line if it is not text.
  std::optional<std::string> next() {
    while (!has_line() && !ended_) read_more();
    if (!has_line()) return std::nullopt;
    std::string_view line = std::string_view(text_).substr(begin_, end_ - begin_);
    // Marks are dropped on every line, because joining files with cat leaves them there.
    while (line.starts_with(byte_order_mark)) line.remove_prefix(byte_order_mark.size());
    while (line.ends_with('\r')) line.remove_suffix(1);
    check(line);
    begin_ = end_ = std::min(end_ + 1, text_.size());
    ++line_number_;
    return std::string(line);
  }

  /// Whether `next` would give a line without waiting; false at the end. Filling a batch while this holds takes
  /// whole batches from a file, yet answers a single typed line at once.
  bool ready() {
    while (!has_line() && !ended_ && file_.readable()) read_more();
    return has_line();
  }

  /// The path as given, or "stdin".
  const std::string& name() const { return file_.name(); }

  /// The number of the line last returned, counted from 1.
  std::int64_t line_number() const { return line_number_; }

 private:
  static constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

  /// Moves `end_` to the end of the line that starts at `begin_`, as far as it has been read.
  bool has_line() {
    end_ = std::min(text_.find('\n', end_), text_.size());
    if (end_ < text_.size()) return true;
    const std::string_view rest = std::string_view(text_).substr(begin_);
    return ended_ && !rest.empty() && rest != byte_order_mark;
  }

  void read_more() {
    text_.erase(0, begin_);
    end_ -= std::exchange(begin_, 0);
    ended_ = !file_.read_some(undecoded_);
    decode();
    // A NUL is an error in any case; stopping here keeps a large binary file out of memory.
    if (text_.find('\0', end_) != std::string::npos) ended_ = true;
    if (ended_ && line_number_ == 0 && text_.find('\n') == std::string::npos) {
      std::ranges::replace(text_, '\r', '\n');
      end_ = 0;
    }
  }

  void decode() {
    if (!encoding_known_) {
      if (!ended_ && (undecoded_ == "\xFF" || undecoded_ == "\xFE")) return;
      if (undecoded_.starts_with("\xFF\xFE")) utf16_ = std::endian::little;
      if (undecoded_.starts_with("\xFE\xFF")) utf16_ = std::endian::big;
      encoding_known_ = true;
    }
    if (!utf16_) {
      text_ += undecoded_;
      undecoded_.clear();
      return;
    }
    undecoded_.erase(0, detail::append_from_utf16(text_, undecoded_, *utf16_));
    if (ended_ && !undecoded_.empty()) text_ += '\xFF';  // Half a character: let `check` find it.
  }

  void check(std::string_view line) const {
    for (std::size_t position = 0; position < line.size();) {
      const auto byte = static_cast<unsigned char>(line[position]);
      if (byte == 0 || detail::next_character(line, position) == detail::invalid_character) {
        detail::fail(name(), ':', line_number_ + 1, ": ", explain(line, byte));
      }
    }
  }

  std::string explain(std::string_view line, unsigned byte) const {
    if (line_number_ == 0 && line.starts_with("\x1F\x8B")) return "gzip data, not text. Unpack it with gunzip or zcat";
    if (byte == 0) {
      return "a NUL byte, so not text. If the file is UTF-32, or UTF-16 without a byte-order mark, convert it, as in: "
             "iconv -f utf-16le -t utf-8";
    }
    if (utf16_) return "half a UTF-16 character. The file is damaged or cut short";
    return detail::concat("not UTF-8 (byte 0x", std::hex, std::uppercase, byte,
                          "). If the file is Latin-1 or Windows text, convert it with: iconv -f cp1252 -t utf-8");
  }

  detail::InputFile file_;
  std::string undecoded_;
  bool encoding_known_ = false;
  std::optional<std::endian> utf16_;
  std::string text_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  bool ended_ = false;
  std::int64_t line_number_ = 0;
};

namespace detail {

inline std::vector<std::string> remaining_lines(LineReader& reader) {
  std::vector<std::string> lines;
  while (auto line = reader.next()) lines.push_back(std::move(*line));
  return lines;
}

}  // namespace detail

/// Every line of a file, blank ones included, by the rules of `LineReader`.
inline std::vector<std::string> read_lines(const std::filesystem::path& path) {
  LineReader reader(path);
  return detail::remaining_lines(reader);
}

}  // namespace maskattn
