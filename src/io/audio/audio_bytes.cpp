#include "io/audio/audio_bytes.h"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <memory>
#include <utility>

#include "base/files.h"
#include "ortune/error.h"

namespace ortune {
namespace {

constexpr std::size_t kAudioChunk = std::size_t{1} << 16U;

}  // namespace

AudioBytes::AudioBytes(Context context, ReadAt read_at, std::optional<std::uint64_t> size,
                       std::string name)
    : context_(std::move(context)),
      read_at_(std::move(read_at)),
      size_(size),
      name_(std::move(name)) {}

AudioBytes AudioBytes::of_file(const Context& context, const fs::path& path, std::string name) {
  const std::uint64_t size = platform::File::open(path).size();
  const auto file = std::make_shared<std::ifstream>(path, std::ios::binary);
  const auto read_at = [file, path, size](std::uint64_t position, std::span<char> buffer) {
    if (position >= size) return std::size_t{0};
    const auto count = std::min<std::uint64_t>(buffer.size(), size - position);
    if (!file->seekg(static_cast<std::streamoff>(position))
             .read(buffer.data(), static_cast<std::streamsize>(count))) {
      platform::throw_file_error("read", path, std::make_error_code(std::errc::io_error));
    }
    return static_cast<std::size_t>(count);
  };
  return {context, read_at, size, std::move(name)};
}

AudioBytes AudioBytes::of_memory(const Context& context, std::string_view content,
                                 std::string name) {
  const auto read_at = [content](std::uint64_t position, std::span<char> buffer) {
    return position < content.size() ? content.copy(buffer.data(), buffer.size(), position) : 0;
  };
  return {context, read_at, content.size(), std::move(name)};
}

AudioBytes AudioBytes::of_pipe(const Context& context, platform::File pipe, std::string name) {
  const auto read_at = [context, file = std::make_shared<platform::File>(std::move(pipe))](
                           std::uint64_t /*position*/, std::span<char> buffer) {
    return file->read(buffer, [&] { context.throw_if_cancelled(); });
  };
  return {context, read_at, std::nullopt, std::move(name)};
}

std::string_view AudioBytes::peek(std::size_t count) {
  for (std::size_t had = peeked_.size(); had < count; had = peeked_.size()) {
    peeked_.resize(std::min(count, had + kAudioChunk));
    peeked_.resize(had + read_at_(position_ + had, std::span(peeked_).subspan(had)));
    if (peeked_.size() == had) break;
  }
  return std::string_view(peeked_).substr(0, count);
}

std::size_t AudioBytes::read(std::span<char> buffer) {
  context_.throw_if_cancelled();
  const std::size_t count =
      peeked_.empty() ? read_at_(position_, buffer) : peeked_.copy(buffer.data(), buffer.size());
  peeked_.erase(0, count);
  position_ += count;
  return count;
}

void AudioBytes::seek(std::uint64_t position) {
  if (size_) {
    position_ = position;
    peeked_.clear();
  }
  std::string skipped;
  while (position_ < position) {
    skipped.resize(std::min<std::uint64_t>(kAudioChunk, position - position_));
    if (read(skipped) == 0) return;
  }
}

void AudioBytes::save_pipe() {
  if (size_) return;
  const auto scratch = std::make_shared<ScratchFolder>();
  const fs::path path = scratch->path() / "audio";
  {
    const platform::File copy = platform::File::append(path);
    std::string chunk(kAudioChunk, '\0');
    while (const std::size_t count = read(chunk)) copy.write({chunk.data(), count});
  }
  *this = of_file(context_, path, name_);
  read_at_ = [scratch, read_at = std::move(read_at_)](std::uint64_t position,
                                                      std::span<char> buffer) {
    return read_at(position, buffer);
  };
}

void AudioBytes::reject(std::string cause, std::string hint) const {
  throw Error(ErrorCode::invalid_input, fmt::format("cannot read {} as audio", name_),
              std::move(cause), std::move(hint));
}

void AudioBytes::reject_broken(std::string cause) const {
  reject(std::move(cause), "copy it again, or save what is left with `ffmpeg -i FILE out.wav`");
}

}  // namespace ortune
