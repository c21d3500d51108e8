#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tasks/task.h"

namespace ortune::interop {

/// The results of one call, in the order of its items.
struct Answers {
  /// A list of each result's document.
  [[nodiscard]] std::string json() const;

  Tensor vectors;               ///< For embeddings: float32 `[items, width]`.
  std::vector<Result> results;  ///< For every other kind of result.
  std::size_t tokens = 0;
  std::vector<std::size_t> truncated;  ///< The indices of the texts that were cut.
};

/// A loaded model of any task, as C and Python hold it. Safe to call from several threads.
class TaskHandle {
 public:
  /// `options` has the session's options and the task's. Throws for any other name.
  TaskHandle(const Context& context, const Model& model, std::string_view task,
             const OptionValues& options);

  /// `item` is called once for each index, on any thread. `options` hold for this call only.
  [[nodiscard]] Answers answer(std::size_t count, const std::function<Item(std::size_t)>& item,
                               const OptionValues& options = {}) const;
  /// For a task that gives vectors: `embeddings`, or as joined_arrays().
  [[nodiscard]] Tensors arrays(const Answers& answers) const;
  /// For a task that embeds texts: a JSON list of the chunks of `text`.
  [[nodiscard]] std::string chunks(std::string_view text, const ChunkOptions& limits,
                                   const OptionValues& options) const;
  /// For callers that do not return Answers::truncated. Only the first case is logged.
  void warn_of_truncation(const Answers& answers) const;
  /// A JSON object of the configuration, the fingerprint and what the task adds.
  [[nodiscard]] std::string describe() const;

  [[nodiscard]] const Context& context() const { return context_; }
  [[nodiscard]] const TaskSpec& spec() const { return loaded_->task().spec(); }
  /// Only the task that runs raw tensors has one.
  [[nodiscard]] const Session& session() const { return *loaded_->session(); }

 private:
  Context context_;
  std::shared_ptr<LoadedTask> loaded_;
  Call plain_call_;  ///< With no options of its own.
  mutable std::atomic<bool> warned_ = false;
};

}  // namespace ortune::interop
