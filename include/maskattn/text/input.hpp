// Reads a file or pipe as UTF-8, whatever its encoding and compression, and explains why an input is not text.
#pragma once

#include <array>
#include <filesystem>
#include <functional>
#include <ios>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "maskattn/files/os.hpp"
#include "maskattn/text/encoding.hpp"
#include "maskattn/text/gzip.hpp"

namespace maskattn {

struct ReadOptions {
  std::string encoding{};  ///< Of an input without a byte-order mark: any name that ICU knows. By default UTF-8.
  std::string name{};      ///< For messages. By default the path, or "stdin".
  std::function<void(const std::string&)> on_note{};  ///< Is told if the input seems not to have that encoding.
};

namespace detail {

inline InputFile open_input(const std::filesystem::path& path) {
  return path == "-" ? InputFile::standard_input() : InputFile(path);
}

inline std::string input_name(const std::filesystem::path& path) { return path == "-" ? "stdin" : path.string(); }

/// Such as ".tsv" for "Train.TSV.gz".
inline std::string extension_of(const std::filesystem::path& file) {
  const std::string ending = lower_case(file.extension().string());
  return ending == ".gz" ? lower_case(file.stem().extension().string()) : ending;
}

/// Whether there are characters beyond ASCII, and at least as many as bytes that are not UTF-8. Only for messages.
inline bool is_mostly_utf8(std::string_view bytes) {
  std::size_t valid = 0;
  std::size_t invalid = 0;
  for (std::size_t position = 0; position < bytes.size();) {
    if (const char32_t c = next_character(bytes, position); c >= 0x80) ++(c == invalid_character ? invalid : valid);
  }
  return valid > 0 && valid >= invalid;
}

/// An error appears in the text as a NUL or as invalid UTF-8, so the caller can return earlier lines and name the line.
class TextInput {
 public:
  TextInput(const std::filesystem::path& path, const ReadOptions& options)
      : decoder_(options.encoding),
        file_(open_input(path)),
        name_(options.name.empty() ? file_.name() : options.name),
        on_note_(options.on_note) {}

  const std::string& name() const { return name_; }

  /// Whether `read_some` is sure to return at once.
  bool readable() const { return has_backlog() || file_.readable(); }

  /// Appends a bounded amount, which may be nothing. False at the end.
  bool read_some(std::string& text) {
    bool ended = !has_backlog() && !file_.read_some(raw_);
    if (start_.empty()) {
      if (!ended && raw_ == "\x1F") return true;
      if (raw_.starts_with("\x1F\x8B")) gunzip_.emplace();
      start_ = raw_.substr(0, 16);
    }
    if (gunzip_ && !gunzip_->decompress(raw_, decompressed_)) fault_ = "the gzip data is damaged";
    if (gunzip_ && ended && !gunzip_->complete()) fault_ = "the gzip data is cut short";
    std::string& bytes = gunzip_ ? decompressed_ : raw_;
    const bool doubtful = on_note_ && !decoder_.is(UCNV_UTF8) && is_mostly_utf8(bytes);
    decoder_.decode(bytes, text, ended && fault_ == nullptr);
    if (doubtful && !decoder_.is(UCNV_UTF8)) {
      std::exchange(on_note_,
                    {})(concat(name_, ": looks like UTF-8, but is read as ", decoder_.name(), ", which would ",
                               "garble it. If the files' encodings differ, convert them to UTF-8 first"));
    }
    if (fault_ != nullptr) text += '\0';
    return !ended && fault_ == nullptr;
  }

  /// The error message for an invalid byte.
  std::string explain(unsigned byte, bool otherwise_utf8) const {
    constexpr auto archives = std::to_array<std::pair<std::string_view, const char*>>(
        {{"\xFD\x37zXZ", "xz data, not text. Pipe it through xzcat"},
         {"BZh", "bzip2 data, not text. Pipe it through bzcat"},
         {"\x28\xB5\x2F\xFD", "zstd data, not text. Pipe it through zstdcat"},
         {"PK\3\4", "a zip archive or a spreadsheet, not text. Unpack it, or save it as CSV"},
         {"PAR1", "a Parquet file, not text. Save it as CSV or JSON Lines"}});
    for (const auto& [magic, advice] : archives) {
      if (start_.starts_with(magic)) return advice;
    }
    if (byte == 0) {
      return fault_ != nullptr ? fault_
                               : "a NUL byte, so not text. If the file is UTF-16 without a byte-order mark, pass "
                                 "--encoding utf-16le";
    }
    if (!decoder_.is(UCNV_UTF8)) return "not " + decoder_.name() + ". The file is damaged, or has another encoding";
    return concat("not UTF-8 (byte 0x", std::hex, std::uppercase, byte, ")",
                  otherwise_utf8 ? ", though other text in the file is. Correct this line"
                                 : ". If the file is Latin-1, pass --encoding latin-1; if it is Windows-1252, "
                                   "--encoding windows-1252");
  }

 private:
  bool has_backlog() const { return gunzip_ && gunzip_->has_more(); }

  Decoder decoder_;
  InputFile file_;
  std::string name_;
  std::function<void(const std::string&)> on_note_;
  std::string start_;  ///< The file's first bytes.
  std::string raw_;
  std::optional<Gunzip> gunzip_;
  std::string decompressed_;
  const char* fault_ = nullptr;
};

}  // namespace detail
}  // namespace maskattn
