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
  /// Whether to count a graph's copies in other precisions, which `tune` tries and a plan may name.
  bool variants = true;
};

/// The files that using `models` may read, so that a program can keep its outputs off them: the
/// models' own, their bundle's, `ortune.toml`, the lock file, plans and runtimes. Some may not
/// exist. It fetches nothing.
ORTUNE_API std::vector<std::filesystem::path> files_read(const Context& context,
                                                         const std::vector<Model>& models,
                                                         const ReadOptions& options = {});

}  // namespace ortune
