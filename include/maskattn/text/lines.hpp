// Reads a file or pipe as lines of valid UTF-8, whichever system saved it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "maskattn/text/input.hpp"

namespace maskattn {

/// A longer line is refused, so that reading takes bounded memory.
inline constexpr std::size_t max_line_bytes = std::size_t{16} << 20U;

/// Reads its input once, front to back, so pipes work. It unpacks gzip, and gives UTF-8 with composed accents (NFC).
///
/// Lines end in LF or CRLF, and the last needs no ending. A lone CR ends a line only in an input that has no LF within
/// `max_line_bytes`: elsewhere it is stray text, like U+2028, and splitting there would put a corpus out of step.
class LineReader {
 public:
  /// The path "-" means standard input.
  explicit LineReader(const std::filesystem::path& path, const ReadOptions& options = {}) : input_(path, options) {}

  /// The next line without its ending, or nothing at the end. Waits for it if need be.
  /// Throws an Error that names the line if it is not text.
  std::optional<std::string> next() {
    while (!has_line() && !ended_) read_more();
    if (!has_line()) return std::nullopt;
    std::string_view line = std::string_view(text_).substr(begin_, end_ - begin_);
    check(line);
    // Byte-order marks are dropped on every line, because joining files with cat leaves them there.
    while (line.starts_with(byte_order_mark)) line.remove_prefix(byte_order_mark.size());
    while (line.ends_with('\r')) line.remove_suffix(1);
    begin_ = end_ = std::min(end_ + 1, text_.size());
    ++line_number_;
    return detail::to_nfc(line);
  }

  /// Whether `next` would give a line without waiting; false at the end. Filling a batch while this holds takes
  /// whole batches from a file, yet answers a single typed line at once.
  bool ready() {
    while (!has_line() && !ended_ && input_.readable()) read_more();
    return has_line();
  }

  /// The path as given, or "stdin".
  const std::string& name() const { return input_.name(); }

  /// The number of the line last returned, counted from 1.
  std::int64_t line_number() const { return line_number_; }

 private:
  static constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

  /// Moves `end_` to the end of the line that starts at `begin_`, as far as it has been read.
  bool has_line() {
    end_ = std::min(text_.find('\n', end_), text_.size());
    if (end_ < text_.size() || end_ - begin_ > max_line_bytes) return true;
    const std::string_view rest = std::string_view(text_).substr(begin_);
    return ended_ && !rest.empty() && rest != byte_order_mark;
  }

  void read_more() {
    text_.erase(0, begin_);
    end_ -= std::exchange(begin_, 0);
    // A NUL is an error in any case, so there is no need to read on.
    ended_ = !input_.read_some(text_) || text_.find('\0', end_) != std::string::npos;
    if (line_number_ == 0 && (ended_ || text_.size() > max_line_bytes) && text_.find('\n', end_) == std::string::npos) {
      ends_in_cr_ = true;
      end_ = 0;
    }
    if (ends_in_cr_) std::ranges::replace(text_.begin() + static_cast<std::ptrdiff_t>(end_), text_.end(), '\r', '\n');
  }

  void check(std::string_view line) const {
    const auto refuse = [&](const auto&... cause) { detail::fail(name(), ':', line_number_ + 1, ": ", cause...); };
    if (line.size() > max_line_bytes) refuse("the line is longer than ", max_line_bytes >> 20U, " MiB. Split it");
    // A NUL comes first, as it may stand for a fault that cut a character short.
    if (line.find('\0') != std::string_view::npos) refuse(input_.explain(0));
    const std::size_t good = detail::valid_utf8_size(line);
    if (good < line.size()) refuse(input_.explain(static_cast<unsigned char>(line[good])));
  }

  detail::TextInput input_;
  std::string text_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  bool ended_ = false;
  bool ends_in_cr_ = false;
  std::int64_t line_number_ = 0;
};

/// Every line of a file, blank ones included, by the rules of `LineReader`.
inline std::vector<std::string> read_lines(const std::filesystem::path& path, const ReadOptions& options = {}) {
  LineReader reader(path, options);
  std::vector<std::string> lines;
  while (auto line = reader.next()) lines.push_back(std::move(*line));
  return lines;
}

}  // namespace maskattn
