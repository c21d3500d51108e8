#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "cli/commands.h"

namespace ortune::cli {

/// Where each file's transcript goes, and in which format.
struct TranscriptOutput {
  /// Throws if the flags contradict each other, or the transcripts could not all be written.
  TranscriptOutput(const Arguments& args, const std::vector<std::string>& files,
                   std::optional<TranscriptFormat> asked);

  TranscriptFormat format = TranscriptFormat::text;
  /// One for each file, where `-` is standard output. Empty if they are all listed there instead.
  std::vector<std::filesystem::path> paths;
};

}  // namespace ortune::cli
