#pragma once

#include <atomic>
#include <functional>

#include "server/metrics.h"
#include "server/server.h"

namespace ortune::server {

/// A loaded model of any task, as a function from named tensors to named tensors. Each API is a
/// translation into these.
struct Service {
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
  Configuration configuration;
  std::optional<Batcher> batcher;
  std::size_t most_tokens = 0;  ///< Of a text.
  /// Has the last word on a request, before it is queued. What it returns lives until the answer.
  std::function<std::shared_ptr<const void>(Request&)> prepare;
};

/// Also runs it once, so that the first request waits for nothing.
Service load_service(const Context& context, const ModelEntry& entry,
                     const BatcherOptions& batching);

struct Served {
  explicit Served(ModelEntry given) : entry(std::move(given)) {}

  ModelEntry entry;
  // These two are set once `ready` is.
  Service service;
  std::optional<Placement> placement;
  std::atomic<bool> ready = false;
  RequestMetrics metrics;
};

}  // namespace ortune::server
