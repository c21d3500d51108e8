#pragma once

#include <string>
#include <vector>

#include "ortune/model.h"

namespace ortune {

/// The graphs that lie beside one: in its folder, in its repository, or among its files in memory.
class Siblings {
 public:
  /// Both must outlive it.
  Siblings(const Context& context, const Model& model);

  /// The name of a module without the folders that it is in.
  static std::string role_name(const std::string& file);

  [[nodiscard]] const Model& model() const { return model_; }
  /// As role_name() gives them. The model's own is among them, unless it is in memory.
  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }
  [[nodiscard]] bool has(const std::string& name) const;

  /// It shares the model's name and side files. Throws Error (`not_found`) if there is none.
  [[nodiscard]] Model open(const std::string& name) const;

 private:
  const Context& context_;
  const Model& model_;
  bool on_hub_;
  std::vector<std::string> files_;
  std::vector<std::string> names_;
};

}  // namespace ortune
