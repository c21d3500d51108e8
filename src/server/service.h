#pragma once

#include <atomic>
#include <functional>

#include "server/documents.h"
#include "server/health.h"
#include "server/metrics.h"
#include "server/server.h"

namespace ortune::server {

/// What a request asks of a model, in whichever API it came.
struct Call {
  Tensors inputs;               ///< In the order that the service declares them.
  Document parameters;          ///< Only those that the service takes.
  const char* field = nullptr;  ///< What the API calls the list of texts, for errors.
  CancelToken gone;
};

/// A call that is ready for the queue.
struct Job {
  Request request;
  std::string fingerprint;    ///< Empty for the service's own.
  std::size_t truncated = 0;  ///< Texts that were cut.
  /// Makes the service's outputs from the queue's. It lives until the answer.
  std::function<void(Tensors& outputs)> finish;
};

/// A loaded model of any task, as a function from named tensors to named tensors. Each API is a
/// translation into these.
struct Service {
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
  Words parameters;
  Configuration configuration;
  std::string fingerprint;
  std::size_t most_tokens = 0;  ///< Of a text.
  /// Whether requests give the graph's own inputs, so that the runtime may reject one.
  bool raw = false;
  std::optional<Batcher> batcher;
  /// Has the last word on a call.
  std::function<Job(Call)> prepare;
  std::function<void()> check;  ///< As Health takes it.
};

// Each also runs its model once, so that the first request waits for nothing.
Service load_service(const Context& context, const ModelEntry& entry, BatcherOptions batching);
Service embed_service(const Context& context, const ModelEntry& entry, BatcherOptions batching);
Service rerank_service(const Context& context, const ModelEntry& entry, BatcherOptions batching);
Service classify_service(const Context& context, const ModelEntry& entry, BatcherOptions batching);
Service speech_service(const Context& context, const ModelEntry& entry, BatcherOptions batching);

inline constexpr std::int64_t kAnySize = -1;
ValueInfo declare(const char* name, DataType type, const Shape& sizes, bool optional = false);

/// For a client whose token ids are refused.
inline constexpr std::string_view kSendText =
    "send the text itself; with LangChain's OpenAIEmbeddings, pass "
    "`check_embedding_ctx_length=False`";

struct Served {
  explicit Served(ModelEntry given) : entry(std::move(given)) {}

  [[nodiscard]] bool is_ready() const { return loaded && (!health || health->works()); }

  ModelEntry entry;
  CancelToken loading;  ///< Stops the loading, and is never triggered after it.
  // These three are set once `loaded` is.
  Service service;
  std::optional<Placement> placement;
  std::unique_ptr<Health> health;
  std::atomic<bool> loaded = false;
  RequestMetrics metrics;
};

}  // namespace ortune::server
