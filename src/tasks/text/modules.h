#pragma once

#include <string>
#include <vector>

#include "tasks/text/declared.h"

namespace ortune {

/// sentence-transformers' `modules.json`: the steps from a text to its vector.
class Modules {
 public:
  explicit Modules(const ModelFiles& files);
  /// Whether `files` list this module. A damaged file counts as a no.
  static bool lists(const ModelFiles& files, std::string_view name);

  [[nodiscard]] bool listed() const { return !steps_.empty(); }
  [[nodiscard]] bool has(std::string_view name) const;
  [[nodiscard]] std::string transformer_folder() const;

  /// Fills in what comes after the graph. Throws if the first module is not one that it knows, as
  /// that decides what the graph is given.
  void read(const ModelFiles& files, Gives gives, Declared& declared) const;

 private:
  struct Step {
    std::string name;  ///< Without its package only if that is sentence-transformers.
    std::string folder;
  };

  [[nodiscard]] bool starts_with_transformer() const;

  std::vector<Step> steps_;
};

}  // namespace ortune
