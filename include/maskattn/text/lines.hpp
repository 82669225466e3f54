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
    if (!await_line()) return std::nullopt;
    std::string line = take(end_);
    begin_ = end_ = std::min(end_ + 1, text_.size());
    ++line_number_;
    return line;
  }

  /// For JSON, whose lines may have any length: the next line with its LF, or else as much of it as ends at a comma.
  std::optional<std::string> next_piece() {
    if (!await_line()) return std::nullopt;
    const std::size_t size = end_ - begin_ > max_line_bytes ? unread().rfind(',', max_line_bytes - 1) + 1 : 0;
    return size > 0 ? take(begin_ + size) : *next() + '\n';
  }

  /// Waits for the next line, and shows it with some that are already there. They are not yet checked.
  std::vector<std::string> peek(std::size_t most) {
    std::vector<std::string> lines;
    if (!await_line()) return lines;
    while (!ended_ && unread().size() < 50'000 && input_.readable()) read_more();
    for (std::string_view rest = unread(); !rest.empty() && lines.size() < most;) {
      const std::size_t end = std::min(rest.find('\n'), rest.size());
      if (end < rest.size() || ended_ || lines.empty()) lines.push_back(cleaned(rest.substr(0, end)));
      rest.remove_prefix(std::min(end + 1, rest.size()));
    }
    return lines;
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

  /// Byte-order marks are dropped on every line, because joining files with cat leaves them there.
  static std::string cleaned(std::string_view line) {
    while (line.starts_with(byte_order_mark)) line.remove_prefix(byte_order_mark.size());
    while (line.ends_with('\r')) line.remove_suffix(1);
    return detail::to_nfc(line);
  }

  std::string_view unread() const { return std::string_view(text_).substr(begin_); }

  bool await_line() {
    while (!has_line() && !ended_) read_more();
    return has_line();
  }

  /// Moves `end_` to the end of the line that starts at `begin_`, as far as it has been read.
  bool has_line() {
    end_ = std::min(text_.find('\n', end_), text_.size());
    if (end_ < text_.size() || end_ - begin_ > max_line_bytes) return true;
    return ended_ && !unread().empty() && unread() != byte_order_mark;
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

  std::string take(std::size_t end) {
    const std::string_view line = unread().substr(0, end - begin_);
    const auto refuse = [&](const auto&... cause) { detail::fail(name(), ':', line_number_ + 1, ": ", cause...); };
    if (line.size() > max_line_bytes) refuse("the line is longer than ", max_line_bytes >> 20U, " MiB. Split it");
    // A NUL comes first, as it may stand for a fault that cut a character short.
    if (line.find('\0') != std::string_view::npos) refuse(input_.explain(0, false));
    const bool ascii = std::ranges::all_of(line, detail::is_ascii);
    const std::size_t good = ascii ? line.size() : detail::valid_utf8_size(line);
    if (good < line.size()) {
      refuse(input_.explain(static_cast<unsigned char>(line[good]), beyond_ascii_ || detail::is_mostly_utf8(unread())));
    }
    beyond_ascii_ = beyond_ascii_ || !ascii;
    begin_ = end;
    return cleaned(line);
  }

  detail::TextInput input_;
  std::string text_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  bool ended_ = false;
  bool ends_in_cr_ = false;
  bool beyond_ascii_ = false;  ///< Whether any line so far was.
  std::int64_t line_number_ = 0;
};

/// Every line of a file, blank ones included, by the rules of `LineReader`.
inline std::vector<std::string> read_lines(const std::filesystem::path& path, const ReadOptions& options = {}) {
  LineReader reader(path, options);
  std::vector<std::string> lines;
  while (auto line = reader.next()) lines.push_back(std::move(*line));
  return lines;
}

namespace detail {

/// Throws if the input is one of the markup formats that corpora come in, whose tags would pass for sentences.
inline void refuse_markup(LineReader& lines) {
  constexpr auto formats =
      std::to_array<std::pair<std::string_view, const char*>>({{"<tmx", "a TMX translation memory"},
                                                               {"<xliff", "XLIFF"},
                                                               {"<srcset", "WMT's SGML"},
                                                               {"<refset", "WMT's SGML"},
                                                               {"<tstset", "WMT's SGML"},
                                                               {"<?xml", "XML"}});
  std::string start;
  for (const std::string& line : lines.peek(4)) start += trimmed_start(line);
  for (const auto& [tag, format] : formats) {
    const bool found = start.starts_with(tag) || (start.starts_with("<?xml") && start.find(tag) != std::string::npos);
    require(!found, lines.name(), ": is ", format,
            ", not plain text or a table. Export its segments, one on each line");
  }
}

}  // namespace detail
}  // namespace maskattn
