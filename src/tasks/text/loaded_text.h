#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "tasks/loading.h"
#include "tasks/text/encoder.h"
#include "tasks/text/text_task.h"

namespace ortune {

struct TextRow : Row {
  /// `output`, for the user. Throws if it is not finite.
  [[nodiscard]] std::vector<float>& checked_output();
  /// `output` and a 1, as float32 `[1, size + 1]`. The 1 keeps the relative error of logits small
  /// where they are all near 0.
  [[nodiscard]] Tensor logits_for_gate() const;

  const Model* model = nullptr;  ///< For errors.
  EncodedText input;
  std::vector<float> output;
};

/// Sorts texts by length, batches them within a token budget, and runs the encoder.
class LoadedText : public LoadedTask, private Stages {
 public:
  LoadedText(const Context& context, const TextTask& task, const LoadOptions& options);

  [[nodiscard]] const TextTask& task() const override { return *task_; }
  [[nodiscard]] const Configuration& configuration() const override {
    return loaded_.configuration;
  }
  [[nodiscard]] Pipeline& pipeline() override { return pipeline_; }
  [[nodiscard]] std::size_t width() const override { return encoder_.dimensions(); }
  [[nodiscard]] std::size_t max_tokens() const override { return text().max_tokens; }

  [[nodiscard]] const TextSpec& text() const { return task_->text(); }
  [[nodiscard]] const Encoder& encoder() const { return encoder_; }
  [[nodiscard]] const Context& context() const { return loaded_.engine->context(); }

  /// Throws if a text is not UTF-8, or is too long and may not be cut. Errors name it by `index`.
  [[nodiscard]] EncodedText tokenize(std::string_view given,
                                     const std::optional<std::string>& query,
                                     std::optional<std::size_t> index, const TextCall& call) const;

  using TakeRow = std::function<void(std::size_t index, TextRow& row)>;
  /// Runs `count` items. Without `stats`, the first text that is ever cut is logged.
  void collect(const Call& call, std::size_t count, const std::function<Item(std::size_t)>& item,
               const TakeRow& take, EmbedStats* stats);
  /// Runs any number of texts in constant memory, and reports progress under `label`.
  EmbedStats stream(const Call& call, const Embedder::Source& source, const TakeRow& take,
                    const char* label);

 protected:
  /// Tokenizes `item` into `row`. Throws if it is no text.
  void prepare(TextRow& row, const Item& item, std::optional<std::size_t> index,
               const TextCall& call) const;
  void set_input(TextRow& row, EncodedText input) const;
  /// `options` change the results but have no bearing on a plan. They beat those of the plan's key,
  /// and an empty one removes its entry.
  [[nodiscard]] std::string fingerprint(const std::map<std::string, std::string>& options);

 private:
  std::vector<Batch> batch(std::span<const std::size_t> costs, bool others_busy) override;
  void run(std::span<Row* const> rows) override;
  /// Whether a text gets the same answer in any batch.
  bool is_invariant();
  bool may_batch();

  std::shared_ptr<const TextTask> task_;
  bool force_batching_;
  Loaded loaded_;
  Encoder encoder_;
  std::atomic<bool> said_cut_ = false;
  std::atomic<bool> said_unbatched_ = false;
  std::mutex mutex_;
  std::optional<bool> invariant_;
  Pipeline pipeline_;
};

}  // namespace ortune
