#pragma once

#include <string>
#include <vector>

#include "tasks/text/declared.h"

namespace ortune {

/// sentence-transformers' `modules.json`: the steps from a text to its vector.
class Modules {
 public:
  explicit Modules(const ModelFiles& files);

  [[nodiscard]] bool listed() const { return !steps_.empty(); }
  [[nodiscard]] bool pools() const;
  [[nodiscard]] std::string transformer_folder() const;

  /// Fills in what comes after the graph. Throws if the first module is not one that it knows, as
  /// that decides what the graph is given.
  void read(const ModelFiles& files, bool scores, Declared& declared) const;

 private:
  struct Step {
    std::string name;  ///< Without its package only if that is sentence-transformers.
    std::string folder;
  };

  std::vector<Step> steps_;
};

}  // namespace ortune
