#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "ortune/context.h"
#include "ortune/export.h"
#include "ortune/model.h"
#include "ortune/session_options.h"

namespace ortune {

struct ReadOptions {
  SessionOptions session;
  std::string decoder;  ///< As for SpeechModules::open().
  /// Include the graph's files in other precisions, which `tune` tries and a plan may use.
  bool variants = true;
};

/// Lists the files that running `models` may read, so that a program can avoid overwriting them:
/// model and bundle files, `ortune.toml`, the lock file, plans and runtimes. Some may not exist.
/// Nothing is downloaded.
ORTUNE_API std::vector<std::filesystem::path> files_read(const Context& context,
                                                         const std::vector<Model>& models,
                                                         const ReadOptions& options = {});

}  // namespace ortune
