#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <optional>

#include "pipeline/streams.h"
#include "tasks/loading.h"
#include "tasks/text/encoder.h"

namespace ortune {

/// Takes texts through a loaded model: sorts them by length, batches them, spreads the batches over
/// the streams, and restores the order. Safe to call from several threads.
class TextPipeline {
 public:
  using NextText = std::function<std::optional<std::string_view>()>;
  struct Tokenize {
    std::function<TextRow(std::string_view)> row;
    TextKind kind = TextKind::plain;
  };

  TextPipeline(const Context& context, const Model& model, TextSpec spec, bool force_batching,
               const SessionOptions& session);

  /// Runs in constant memory. `on_batch` is told how many texts are done, from any thread.
  EmbedStats pump(const NextText& next, const Tokenize& tokenize, const Embedder::Sink& sink,
                  const std::function<void(std::size_t)>& on_batch = {});
  /// Float32 `[texts.size(), dimensions()]`. With no `stats`, the first text to be cut is logged.
  Tensor collect(std::span<const std::string> texts, const Tokenize& tokenize, EmbedStats* stats);

  [[nodiscard]] const TextSpec& spec() const { return spec_; }
  [[nodiscard]] const Context& context() const { return loaded_.engine->context(); }
  [[nodiscard]] const Configuration& configuration() const { return loaded_.configuration; }
  [[nodiscard]] const Encoder& encoder() const { return encoder_; }
  /// `options` are those that change the results, but have no bearing on a plan. They beat the
  /// spec's own, and an empty one takes it away.
  [[nodiscard]] std::string fingerprint(const std::map<std::string, std::string>& options);

 private:
  struct Window;

  /// Whether a text gets the same answer in any batch.
  bool is_invariant();
  bool may_batch();
  std::unique_ptr<Window> read_window(const NextText& next, const Tokenize& tokenize,
                                      EmbedStats& stats);

  TextSpec spec_;
  bool force_batching_;
  Loaded loaded_;
  Encoder encoder_;
  Streams streams_;
  std::atomic<int> calls_ = 0;  ///< Of pump(), now.
  std::atomic<bool> said_cut_ = false;
  std::atomic<bool> said_unbatched_ = false;
  std::mutex mutex_;
  std::optional<bool> invariant_;
};

}  // namespace ortune
