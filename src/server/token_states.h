#pragma once

#include <atomic>
#include <mutex>

#include "server/service.h"

namespace ortune::server {

/// An embedder's vector for each token, before pooling. Its loaded graph may pool in a fused
/// kernel, so this takes a second copy of the model, which is loaded only when a request first
/// needs it.
class TokenStates {
 public:
  /// `entry` must outlive it.
  TokenStates(Context context, const ModelEntry& entry, const BatcherOptions& batching)
      : context_(std::move(context)), entry_(entry), batching_(batching) {}

  /// Whether service() returns or throws at once.
  [[nodiscard]] bool is_settled() const { return settled_; }
  [[nodiscard]] bool is_loaded() const { return settled_ && service_; }
  /// Loads it, if the graph gives such vectors.
  void prepare();
  /// Waits for it to load. Throws if the graph gives no such vectors.
  Service& service();

 private:
  [[nodiscard]] std::unique_ptr<Service> load() const;

  Context context_;
  const ModelEntry& entry_;
  BatcherOptions batching_;
  std::mutex mutex_;
  std::unique_ptr<Service> service_;
  std::exception_ptr failure_;
  std::atomic<bool> settled_ = false;
};

}  // namespace ortune::server
