// Streaming gzip decompression, with zlib.
#pragma once

#include <zlib.h>

#include <memory>
#include <new>
#include <string>

namespace maskattn::detail {

/// Takes any number of gzip members in a row, as `cat a.gz b.gz` and bgzip leave them.
class Gunzip {
 public:
  Gunzip() {
    if (inflateInit2(stream_.get(), MAX_WBITS + 16) != Z_OK) throw std::bad_alloc();  // 16 asks for gzip's wrapper
  }

  /// Takes from the front of `compressed`, and appends at most 64 KiB to `bytes`. False if the data is damaged.
  bool decompress(std::string& compressed, std::string& bytes) {
    if (complete_) compressed.erase(0, compressed.find_first_not_of('\0'));  // zero padding may follow a member
    more_ = false;
    if (complete_ && compressed.empty()) return true;

    constexpr uInt chunk_size = 1U << 16U;
    bytes.resize(bytes.size() + chunk_size);
    stream_->next_in = reinterpret_cast<Bytef*>(compressed.data());
    stream_->avail_in = static_cast<uInt>(compressed.size());
    stream_->next_out = reinterpret_cast<Bytef*>(&bytes[bytes.size() - chunk_size]);
    stream_->avail_out = chunk_size;
    const int status = inflate(stream_.get(), Z_NO_FLUSH);
    bytes.resize(bytes.size() - stream_->avail_out);
    compressed.erase(0, compressed.size() - stream_->avail_in);

    more_ = !compressed.empty() || stream_->avail_out == 0;
    complete_ = status == Z_STREAM_END;
    return complete_ ? inflateReset(stream_.get()) == Z_OK : status == Z_OK || status == Z_BUF_ERROR;
  }

  /// Whether `decompress` should be called again before more is read.
  bool has_more() const { return more_; }

  /// Whether the data may end here.
  bool complete() const { return complete_; }

 private:
  struct End {
    void operator()(z_stream* stream) const {
      inflateEnd(stream);
      delete stream;
    }
  };

  std::unique_ptr<z_stream, End> stream_{new z_stream{}};  // zlib keeps its address
  bool more_ = false;
  bool complete_ = false;
};

}  // namespace maskattn::detail
