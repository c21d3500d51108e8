#include <fmt/format.h>
#include <sndfile.h>

#include <algorithm>
#include <array>
#include <mutex>

#include "base/copy.h"
#include "base/strings.h"
#include "io/audio/frames.h"

namespace ortune {
namespace {

/// A file's content, which libsndfile reads through callbacks.
struct InMemory {
  SNDFILE* open(SF_INFO& info) {
    static SF_VIRTUAL_IO callbacks{
        .get_filelen = [](void* self) -> sf_count_t { return std::ssize(of(self).content); },
        .seek = [](sf_count_t offset, int whence,
                   void* self) { return of(self).seek(offset, whence); },
        .read = [](void* to, sf_count_t count, void* self) { return of(self).read(to, count); },
        .tell = [](void* self) { return of(self).position; }};
    return sf_open_virtual(&callbacks, SFM_READ, &info, this);
  }
  static InMemory& of(void* self) { return *static_cast<InMemory*>(self); }

  sf_count_t seek(sf_count_t offset, int whence) {
    const sf_count_t size = std::ssize(content);
    const sf_count_t origin = whence == SEEK_END ? size : position;
    offset = std::clamp(offset, -size, size) + (whence == SEEK_SET ? 0 : origin);
    return position = std::clamp<sf_count_t>(offset, 0, size);
  }
  sf_count_t read(void* to, sf_count_t count) {
    count = std::clamp<sf_count_t>(count, 0, std::ssize(content) - position);
    copy_block(content.subspan(position, count), static_cast<std::byte*>(to));
    position += count;
    return count;
  }

  std::span<const std::byte> content;
  sf_count_t position = 0;
};

class SoundFile {
 public:
  /// Reads `file` if it is open, and otherwise `content`.
  SoundFile(Context context, platform::File file, std::span<const std::byte> content,
            std::string name)
      : context_(std::move(context)),
        file_(std::move(file)),
        memory_{content},
        name_(std::move(name)) {
    const bool on_disk = file_.handle() >= 0;
    if ((on_disk ? file_.size() : content.size()) == 0) {
      reject_audio(name_, "it is empty", "check how it was made or copied");
    }
    // The reason why a file did not open is kept in a global.
    static std::mutex mutex;
    const std::scoped_lock lock(mutex);
    sound_.reset(on_disk ? sf_open_fd(file_.handle(), SFM_READ, &info_, SF_FALSE)
                         : memory_.open(info_));
    if (!sound_) {
      reject_audio(name_,
                   sf_error(nullptr) == SF_ERR_UNRECOGNISED_FORMAT
                       ? "it is in no audio format that ortune knows"
                       : fmt::format("it is damaged, or its codec is unknown: {}", reason()),
                   kConvertAudio);
    }
    check_length();
  }

  [[nodiscard]] const SF_INFO& info() const { return info_; }

  std::size_t read(std::span<float> samples) {
    const sf_count_t count =
        sf_readf_float(sound_.get(), samples.data(), std::ssize(samples) / info_.channels);
    done_ += count;
    if (sf_error(sound_.get()) != SF_ERR_NO_ERROR) {
      reject_audio(name_, fmt::format("it is damaged at {}: {}", time_of(done_), reason()),
                   kConvertAudio);
    }
    // An MP3 file's length may be an estimate.
    const bool is_exact = (info_.format & SF_FORMAT_TYPEMASK) != SF_FORMAT_MPEG;
    if (count == 0 && info_.frames != SF_COUNT_MAX && done_ < info_.frames) {
      const std::string cause =
          fmt::format("it ends at {}, and should last {}", time_of(done_), time_of(info_.frames));
      if (is_exact) reject_audio(name_, cause, kConvertAudio);
      if (info_.frames - done_ > std::max<sf_count_t>(info_.samplerate, info_.frames / 10)) {
        context_.log(LogLevel::warning, fmt::format("{} may be cut short: {}", name_, cause));
      }
    }
    return static_cast<std::size_t>(count);
  }

 private:
  [[nodiscard]] std::string reason() const {
    std::string_view text = sf_strerror(sound_.get());
    if (text.starts_with("Error : ")) text.remove_prefix(8);
    if (text.ends_with('.')) text.remove_suffix(1);
    return std::string(text);
  }

  [[nodiscard]] std::string time_of(sf_count_t frames) const {
    return fmt::format("{:.1f} s", static_cast<double>(frames) / info_.samplerate);
  }

  /// libsndfile reads a WAV file that was cut short as if it were whole, and says so only in its
  /// log, as `data : 1000 (should be 500)`.
  void check_length() const {
    constexpr std::string_view kChunk = "\ndata : ";
    constexpr std::string_view kMismatch = " (should be ";
    constexpr std::uint64_t kSlack = 4096;
    std::array<char, 16'384> buffer{};
    sf_command(sound_.get(), SFC_GET_LOG_INFO, buffer.data(), buffer.size());
    std::string_view log = buffer.data();
    const std::size_t line = log.find(kChunk);
    if (line == std::string_view::npos) return;
    log.remove_prefix(line + kChunk.size());
    log = log.substr(0, log.find_first_of(")\n"));
    const std::size_t middle = log.find(kMismatch);
    if (middle == std::string_view::npos) return;
    const auto declared = parse_integer<std::uint64_t>(log.substr(0, middle));
    const auto found = parse_integer<std::uint64_t>(log.substr(middle + kMismatch.size()));
    if (declared && found && !is_open_ended(*declared) && *declared > *found + kSlack) {
      reject_audio(name_,
                   fmt::format("it is cut short: {} of {} bytes are there", *found, *declared),
                   "copy it again, or pipe it to `-` to transcribe what is left");
    }
  }

  Context context_;
  platform::File file_;
  InMemory memory_;
  std::string name_;
  SF_INFO info_{};
  std::unique_ptr<SNDFILE, int (*)(SNDFILE*)> sound_{nullptr, sf_close};
  sf_count_t done_ = 0;
};

Frames frames_of(const std::shared_ptr<SoundFile>& sound) {
  return {sound->info().samplerate, sound->info().channels,
          [sound](std::span<float> samples) { return sound->read(samples); }};
}

}  // namespace

Frames decode_file(const Context& context, platform::File file, const std::string& name) {
  return frames_of(
      std::make_shared<SoundFile>(context, std::move(file), std::span<std::byte>(), name));
}

Frames decode_memory(const Context& context, std::span<const std::byte> content,
                     const std::string& name) {
  return frames_of(std::make_shared<SoundFile>(context, platform::File(), content, name));
}

}  // namespace ortune
