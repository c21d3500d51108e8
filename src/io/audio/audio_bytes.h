#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/platform/file.h"
#include "ortune/context.h"

namespace ortune {

/// The content of a recording: a file, an upload or a pipe. `name` is what errors call it.
class AudioBytes {
 public:
  static AudioBytes of_file(const Context& context, const std::filesystem::path& path,
                            std::string name);
  static AudioBytes of_memory(const Context& context, std::string_view content, std::string name);
  static AudioBytes of_pipe(const Context& context, platform::File pipe, std::string name);

  /// Unset for a pipe.
  [[nodiscard]] std::optional<std::uint64_t> size() const { return size_; }
  [[nodiscard]] std::uint64_t position() const { return position_; }

  /// Returns the next `count` bytes without consuming them. It returns fewer only at the end.
  std::string_view peek(std::size_t count);
  /// Waits for at least one byte; 0 at the end.
  std::size_t read(std::span<char> buffer);
  /// A pipe can only go forwards.
  void seek(std::uint64_t position);
  /// Makes an unread pipe seekable, by saving it to a temporary file.
  void save_pipe();

  [[noreturn]] void reject(std::string cause, std::string hint) const;
  /// For a file that is damaged or cut short.
  [[noreturn]] void reject_broken(std::string cause) const;

 private:
  using ReadAt = std::function<std::size_t(std::uint64_t position, std::span<char> buffer)>;

  AudioBytes(Context context, ReadAt read_at, std::optional<std::uint64_t> size, std::string name);

  Context context_;
  ReadAt read_at_;
  std::optional<std::uint64_t> size_;
  std::string name_;
  std::uint64_t position_ = 0;
  std::string peeked_;
};

}  // namespace ortune
