#include "io/chunk_reader.h"

#include <fmt/format.h>
#include <zlib.h>

#include <memory>
#include <new>
#include <utility>

#include "base/platform/file.h"
#include "base/strings.h"
#include "ortune/error.h"

namespace ortune {
namespace {

constexpr std::size_t kChunk = std::size_t{1} << 16U;

/// A pipe may deliver the first bytes one by one.
std::string start_of(const Chunks& chunks) {
  std::string start;
  while (start.size() < 8 && !contains(start, "\n")) {
    const std::string more = chunks();
    if (more.empty()) break;
    start += more;
  }
  return start;
}

/// zlib's gzread() cannot be cancelled on a pipe, and libarchive does not check gzip's checksum.
class Inflater {
 public:
  Inflater(Chunks source, std::string start, std::string name)
      : source_(std::move(source)), name_(std::move(name)) {
    if (inflateInit2(&stream_, MAX_WBITS + 16) != Z_OK) throw std::bad_alloc();
    feed(std::move(start));
  }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream_); }

  std::string next() {
    std::string bytes(kChunk, '\0');
    stream_.next_out = reinterpret_cast<Bytef*>(bytes.data());
    stream_.avail_out = kChunk;
    while (stream_.avail_out == kChunk) {
      if (stream_.avail_in == 0) feed(source_());
      if (status_ == Z_STREAM_END) {
        if (stream_.avail_in == 0) break;
        inflateReset(&stream_);  // Continue with the next of several concatenated files.
      }
      status_ = inflate(&stream_, Z_NO_FLUSH);
      if (status_ == Z_OK || status_ == Z_STREAM_END) continue;
      throw Error(
          ErrorCode::invalid_input, fmt::format("{} is damaged or cut off", name_),
          fmt::format("gzip: {}", stream_.msg != nullptr ? stream_.msg : "it ends too early"),
          "save or copy the file again");
    }
    bytes.resize(kChunk - stream_.avail_out);
    return bytes;
  }

 private:
  void feed(std::string bytes) {
    input_ = std::move(bytes);
    stream_.next_in = reinterpret_cast<Bytef*>(input_.data());
    stream_.avail_in = static_cast<uInt>(input_.size());
  }

  Chunks source_;
  std::string name_;
  std::string input_;
  z_stream stream_{};
  int status_ = Z_OK;
};

}  // namespace

Chunks chunks_of(const Context& context, const std::filesystem::path& path) {
  const auto file = std::make_shared<const platform::File>(
      path == "-" ? platform::File::standard_input() : platform::File::open(path));
  // Remember the end, because a terminal would give more input after Ctrl-D.
  return [context, file, at_end = false]() mutable {
    std::string bytes(at_end ? 0 : kChunk, '\0');
    if (!at_end) bytes.resize(file->read(bytes, [&] { context.throw_if_cancelled(); }));
    at_end = bytes.empty();
    return bytes;
  };
}

Chunks unpacked(Chunks chunks, std::string name) {
  return [chunks = std::move(chunks), name = std::move(name), started = false]() mutable {
    if (std::exchange(started, true)) return chunks();
    std::string start = start_of(chunks);
    if (!start.starts_with("\x1F\x8B")) return start;
    const auto gzip = std::make_shared<Inflater>(std::move(chunks), std::move(start), name);
    chunks = [gzip] { return gzip->next(); };
    return start_of(chunks);
  };
}

}  // namespace ortune
