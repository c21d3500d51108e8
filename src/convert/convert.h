#pragma once

// Turns a PyTorch model into a folder of ONNX graphs and side files. The export itself is done by
// the Python code in python/.

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "ortune/context.h"
#include "ortune/export.h"

namespace ortune {

struct ConvertOptions {
  std::string task;    ///< As the Hub or ortune names it. Empty: by the model's files.
  std::string python;  ///< Empty: the first that has the packages.
  bool trust_remote_code = false;
};

/// One comparison of the graphs with PyTorch.
struct ExportCheck {
  std::map<std::string, std::vector<std::int64_t>> inputs;  ///< Their shapes.
  double relative_error = 0;                                ///< Of the worst output.
};

struct Converted {
  std::string source;
  std::string commit;  ///< Empty for a folder.
  std::filesystem::path folder;
  std::vector<std::string> files;
  std::uint64_t bytes = 0;
  std::string task;     ///< As the Hub names it.
  std::string command;  ///< The ortune command that runs it.
  std::string python;
  bool pinned = false;  ///< Whether the packages were the store's, and not that Python's own.
  std::map<std::string, std::string> packages;  ///< Their versions.
  std::vector<ExportCheck> checks;
  std::vector<std::string> warnings;
};

/// `source` is a folder or a Hub name, whose `hf:` may be left out. Nothing may be at `folder`, and
/// the result appears there atomically.
ORTUNE_API Converted convert_model(const Context& context, std::string_view source,
                                   const std::filesystem::path& folder,
                                   const ConvertOptions& options);

}  // namespace ortune
