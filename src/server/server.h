#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ortune/batcher.h"
#include "ortune/explain.h"

namespace ortune::server {

struct ModelEntry {
  std::string name;  ///< In routes and in requests.
  Model model;
  ExplainOptions options;  ///< The task, and how to load it. Its inputs are not used.
};

struct ModelStatus {
  std::string name;
  std::string task;
  bool ready = false;
  Configuration configuration;
  std::optional<Placement> placement;
  BatcherStats work;
  std::vector<double> latencies;  ///< Of the latest requests, sorted.
};

struct Limits {
  std::size_t body = std::size_t{32} << 20U;
  std::size_t inputs = 2048;  ///< Texts, or rows of a tensor, in a request.
  std::size_t connections = 4096;
};

struct ServerOptions {
  std::string host = "127.0.0.1";
  int port = 8000;
  std::string api_key;  ///< Empty for no authentication.
  Limits limits;
  BatcherOptions batching;
  /// Gives the HTML of `/`.
  std::function<std::string(const std::vector<ModelStatus>&)> status_page;
  /// Profiles a model before it is ready.
  std::function<Placement(const ModelEntry&)> explain;
};

/// Listens from the start, and answers for each model once load() has warmed it up. Destroying it
/// finishes the requests that it has accepted, so `context` should not have been cancelled.
class Server {
 public:
  Server(Context context, std::vector<ModelEntry> models, ServerOptions options);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  void load();
  [[nodiscard]] std::string url() const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace ortune::server
