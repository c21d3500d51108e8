#pragma once

// The models that are being served, and how they are replaced.

#include <atomic>
#include <future>
#include <list>
#include <mutex>

#include "server/health.h"
#include "server/task_tensors.h"
#include "server/token_states.h"

namespace ortune::server {

struct Served {
  explicit Served(ModelEntry given) : entry(std::move(given)) {}

  [[nodiscard]] const TaskSpec& spec() const { return entry.task->spec(); }
  [[nodiscard]] bool is_ready() const { return loaded && health->works(); }
  /// That of a request with no parameters. The model must be loaded.
  [[nodiscard]] const std::string& fingerprint() const { return service->sample().fingerprint; }

  ModelEntry entry;
  // These are set once `loaded` is.
  std::string identity;  ///< Of all that it was loaded from.
  std::unique_ptr<Service> service;
  std::unique_ptr<TokenStates> token_states;
  Signature signature;
  std::optional<Placement> placement;
  std::unique_ptr<Health> health;
  std::atomic<bool> loaded = false;
};

/// A request keeps its model alive, and so finishes on it even if that is replaced meanwhile.
using Models = std::vector<std::shared_ptr<Served>>;

/// current() and stop() are safe on any thread. Only one thread at a time may load.
class Roster {
 public:
  /// `options` must outlive it.
  Roster(Context context, std::vector<ModelEntry> entries, const ServerOptions& options);

  [[nodiscard]] std::shared_ptr<const Models> current() const;

  // As in Server.
  void load();
  Reloaded reload(const std::vector<Listing>& listings);
  /// Cancels any loading, now and later. Models that are loaded go on working.
  void stop();

 private:
  std::shared_ptr<Served> adopt(ModelEntry entry);
  [[nodiscard]] std::string identity_of(const ModelEntry& entry) const;
  [[nodiscard]] BatcherOptions batching_of(const ModelEntry& entry) const;
  void load(Served& model);
  Models renewed(const Listing& listing, const Models& old);
  void swap_in(Models models);

  Context context_;
  const ServerOptions& options_;
  /// One for each model. It ends when no request needs the model any more, and has freed it.
  std::list<std::future<void>> keepers_;
  mutable std::mutex mutex_;
  std::shared_ptr<const Models> current_;  // After the keepers, which wait for it to end.
  CancelToken loading_;                    ///< Of the model that is loading, or will be next.
};

}  // namespace ortune::server
