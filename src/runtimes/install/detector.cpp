#include "runtimes/install/detector.h"

#include <fmt/format.h>

#include <array>

#include "base/files.h"
#include "ortune/error.h"
#include "runtimes/detector_files.h"
#include "runtimes/install/pip.h"
#include "store/archive/archive.h"
#include "store/fetch/checksum.h"
#include "store/file_hashes.h"
#include "store/store.h"

namespace ortune {

void install_detector(const Context& context) {
  constexpr const char* kLabel = "the voice detector";
  constexpr const char* kOtherwise = "name a Silero VAD file with `--vad`, or pass `--vad none`";
  if (context.options().offline) {
    throw Error(ErrorCode::network, fmt::format("cannot fetch {}", kLabel),
                "it is not in the store, and offline mode is on",
                fmt::format("run once online, {}", kOtherwise));
  }
  const fs::path folder = detector_folder(context);
  make_folder(folder.parent_path());
  const auto lock = lock_path(context, folder, kLabel);
  if (has_intact_detector(folder)) return;
  const ScratchFolder staging(hidden_sibling(folder, ".partial"));
  const fs::path wheel = download_wheel(
      context,
      {.label = kLabel,
       .requirement = fmt::format("{}=={}", kDetectorPackage, kDetectorVersion),
       .selection = {"download", "--only-binary=:all:", "--dest"},
       .hint = fmt::format("check that Python 3 with pip is online, {}", kOtherwise)},
      staging.path());
  if (const std::string hash = sha256_of(wheel); hash != kDetectorWheelHash) {
    throw Error(ErrorCode::integrity, fmt::format("the wheel of {} is not its maker's", kLabel),
                fmt::format("its SHA-256 is {}, not {}", hash, kDetectorWheelHash),
                "check the index and find-links that pip is set to use");
  }
  const fs::path files = staging.path() / "files";
  make_folder(files);
  ArchiveReader archive(wheel, ArchiveReader::Formats::zip);
  while (const auto entry = archive.next()) {
    const fs::path name = fs::path(entry->name).filename();
    if (name != kDetectorGraph && name != kDetectorLicence) continue;
    std::string content;
    std::array<char, 16384> buffer{};
    while (const std::size_t count = archive.read(buffer)) content.append(buffer.data(), count);
    write_file(files / name, content);
  }
  write_file(files / kDetectorChecksum, hash_files({files / kDetectorGraph}));
  discard(folder);
  move_path(files, folder);
}

}  // namespace ortune
