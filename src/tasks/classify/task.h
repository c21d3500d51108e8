#pragma once

#include "tasks/classify/image_spec.h"
#include "tasks/classify/options.h"
#include "tasks/task.h"

namespace ortune {

const TaskSpec& classify_task();

class ClassifyTask final : public Task {
 public:
  ClassifyTask(Model model, TaskRequest request, ImageSpec image, int top);

  [[nodiscard]] const ImageSpec& image() const { return image_; }
  [[nodiscard]] int top() const { return top_; }

  [[nodiscard]] GraphUse use() const override;
  [[nodiscard]] std::vector<std::string> answer_names() const override {
    return {image_.graph.output};
  }
  [[nodiscard]] Measured measure(const Results& reference, const Results& actual) const override;
  [[nodiscard]] std::vector<Item> generate(std::size_t count) const override;
  [[nodiscard]] Item compact(Item item) const override;
  [[nodiscard]] Tensors feed(const Model& module, std::span<const Item> items) const override;
  [[nodiscard]] std::shared_ptr<LoadedTask> load(const Context& context,
                                                 const LoadOptions& options) const override;

 private:
  ImageSpec image_;
  int top_;
};

}  // namespace ortune
