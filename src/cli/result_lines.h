#pragma once

#include <optional>

#include "base/platform/file.h"
#include "cli/commands.h"
#include "cli/documents.h"
#include "tasks/task.h"

namespace ortune::cli {

/// Takes each result to where it belongs: a line of `-o` or of standard output, or the document of
/// `--json`.
class ResultLines {
 public:
  explicit ResultLines(const Invocation& call);

  /// An entry that has `failed` is only for the document.
  void add(Json entry, bool failed = false);

  /// `summary` has the members of the document that depend on the command.
  void finish(const Model& model, const LoadedTask& loaded, const Call& prepared,
              const Json& summary);

 private:
  const Invocation& call_;
  std::optional<platform::AtomicFile> file_;
  Json results_ = Json::array();
};

}  // namespace ortune::cli
