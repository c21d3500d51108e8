#pragma once

#include <optional>
#include <string>

#include "base/platform/file.h"
#include "cli/commands.h"
#include "cli/documents.h"
#include "tasks/task.h"

namespace ortune::cli {

/// Takes each vector, and where it came from, to `-o`, to standard output or to the document of
/// `--json`. NumPy's formats hold no origins, so those go into a file beside them.
class VectorOutput {
 public:
  /// `has_origins` says that rows do not simply follow the inputs.
  VectorOutput(const Invocation& call, const LoadedTask& loaded, bool has_origins);

  /// That file for `-o`; empty if the output needs none.
  static std::string origins_file(const Arguments& args);

  /// Whether a row is known only by its place.
  [[nodiscard]] bool counts_on_order() const { return in_arrays_ && !has_origins_; }

  /// `origin` is an object, or null.
  void add(const Result& result, const Json& origin);
  /// Completes the files. Returns the members for the command's document.
  Json finish();

 private:
  const Invocation& call_;
  std::size_t width_;
  bool in_arrays_;
  bool has_origins_;
  // At most one of these is set.
  std::optional<VectorWriter> vectors_;
  std::optional<ListWriter> lists_;
  std::optional<platform::AtomicFile> origins_file_;
  std::size_t count_ = 0;
  Json embeddings_ = Json::array();
  Json origins_ = Json::array();
};

}  // namespace ortune::cli
