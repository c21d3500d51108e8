#pragma once

#include <span>
#include <string>
#include <vector>

#include "tasks/pictures/image_spec.h"
#include "tasks/task.h"

namespace ortune {

/// A task whose graph takes pictures, and gives a row of each of `outputs` for each.
class PictureTask : public Task {
 public:
  PictureTask(const TaskSpec& spec, Model model, TaskRequest request, ImageSpec image,
              std::vector<std::string> outputs);

  [[nodiscard]] const ImageSpec& image() const { return image_; }
  [[nodiscard]] const std::vector<std::string>& outputs() const { return outputs_; }

  [[nodiscard]] GraphUse use() const override;
  [[nodiscard]] std::vector<Item> generate(std::size_t count) const override;
  [[nodiscard]] Item compact(Item item) const override;
  [[nodiscard]] Tensors feed(const Model& module, std::span<const Item> items) const override;

 protected:
  /// As in TaskKey, beside the preprocessing.
  [[nodiscard]] virtual std::map<std::string, std::string> key_options() const { return {}; }

 private:
  ImageSpec image_;
  std::vector<std::string> outputs_;
};

}  // namespace ortune
