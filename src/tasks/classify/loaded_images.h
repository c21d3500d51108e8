#pragma once

#include "tasks/classify/task.h"
#include "tasks/loading.h"

namespace ortune {

/// Prepares pictures on threads of their own, and stacks them into batches.
class LoadedImages : public LoadedTask, private Stages {
 public:
  LoadedImages(const Context& context, const ClassifyTask& task, const SessionOptions& session);

  [[nodiscard]] const ClassifyTask& task() const override { return *task_; }
  [[nodiscard]] const Configuration& configuration() const override {
    return loaded_.configuration;
  }
  [[nodiscard]] Pipeline& pipeline() override { return pipeline_; }
  [[nodiscard]] Call call(const OptionValues& options) override;
  [[nodiscard]] std::string describe() const override;
  [[nodiscard]] std::size_t width() const override { return task_->image().graph.classes; }
  [[nodiscard]] bool has_independent_rows() const override { return loaded_.independent(); }

  [[nodiscard]] std::unique_ptr<Row> prepare(const Picture& picture, std::size_t top) const;
  [[nodiscard]] std::string fingerprint() const;

 private:
  std::vector<Batch> batch(std::span<const std::size_t> costs, bool others_busy) override;
  void run(std::span<Row* const> rows) override;

  std::shared_ptr<const ClassifyTask> task_;
  Loaded loaded_;
  Pipeline pipeline_;
};

}  // namespace ortune
