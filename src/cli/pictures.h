#pragma once

#include <functional>
#include <string>

#include "cli/documents.h"
#include "cli/file_batch.h"
#include "tasks/task.h"

namespace ortune::cli {

/// The pictures that a command names, and those in its folders.
class Pictures {
 public:
  /// Throws if there are none.
  explicit Pictures(const Invocation& call);

  [[nodiscard]] const Words& files() const { return content_.wanted; }

  struct Handlers {
    const char* doing;  ///< Such as `classifying`.
    const char* done;
    std::function<void(std::size_t index, Result result)> take;
    /// For a file that cannot be read, once that is reported. It gets the entry of Failures::add().
    std::function<void(Json entry)> fail;
  };
  /// Takes them through a task, in order. Returns the members for the command's document.
  Json run(LoadedTask& loaded, const Call& prepared, const Handlers& handlers);

  [[nodiscard]] Outcome outcome() const { return failures_.outcome(); }

 private:
  const Invocation& call_;
  FolderContent content_;
  Failures failures_;
};

}  // namespace ortune::cli
