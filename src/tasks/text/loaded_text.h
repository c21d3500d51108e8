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

class LoadedText;

struct TextRow final : Row {
  /// Makes the result from `output`, which is finite.
  using Finish = std::function<Result(TextRow& row)>;

  [[nodiscard]] Result finish() override;
  [[nodiscard]] Tensors answer() override;

  const LoadedText* loaded = nullptr;
  std::shared_ptr<const Finish> make_result;
  std::size_t index = 0;  ///< In its call.
  EncodedText input;
  std::vector<float> output;
  TokenIds terms;  ///< For a sparse vector, the place of each of `output`.
};

/// Sorts texts by length, batches them within a token budget, and runs the encoder.
class LoadedText : public LoadedTask {
 public:
  LoadedText(const Context& context, const TextTask& task, const LoadOptions& options);

  [[nodiscard]] std::size_t width() const override { return encoder_.dimensions(); }
  [[nodiscard]] std::size_t max_tokens() const override { return text().max_tokens; }

  [[nodiscard]] const TextSpec& text() const { return text_; }
  [[nodiscard]] const Encoder& encoder() const { return encoder_; }
  [[nodiscard]] const Context& context() const { return loaded_.engine->context(); }

  /// Throws if a text is not UTF-8, or is too long and may not be cut. Errors name it by `index`.
  [[nodiscard]] EncodedText tokenize(std::string_view given,
                                     const std::optional<std::string>& query,
                                     std::optional<std::size_t> index, const TextCall& call) const;

  /// As Row::answer(). By default it is the row's output, as `[1, size]`. Scores are followed by a
  /// 1, which keeps their relative error small where they are all near 0.
  [[nodiscard]] virtual Tensors answer(TextRow& row) const;

  [[noreturn]] void reject_not_finite() const;

  /// Runs `count` items. Without `stats`, the first text that is ever cut is logged.
  void collect(const Call& call, std::size_t count, const std::function<Item(std::size_t)>& item,
               const Take& take, EmbedStats* stats);

  std::vector<Batch> batch(std::span<const std::size_t> costs, bool others_busy) override;
  void run_batch(std::span<Row* const> rows) override;

 protected:
  /// `options` are as for LoadedTask::fingerprint().
  [[nodiscard]] Call text_call(TextCall with, TextRow::Finish finish,
                               std::map<std::string, std::string> options);
  /// Stores the encoder's output for a row, which may wait long for its turn to be finished.
  virtual void keep(std::vector<float> output, TextRow& row) const {
    row.output = std::move(output);
  }
  /// For a task that takes token ids. By default they are refused.
  [[nodiscard]] virtual EncodedText accept_ids(const Item& item, const TextCall& with) const;

 private:
  /// Whether a text gets the same answer in any batch.
  bool is_invariant();
  bool may_batch();

  const TextSpec& text_;
  bool force_batching_;
  Loaded loaded_;
  Encoder encoder_;
  std::atomic<bool> said_cut_ = false;
  std::atomic<bool> said_unbatched_ = false;
  std::mutex mutex_;
  std::optional<bool> invariant_;
};

}  // namespace ortune
