#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "server/metrics.h"
#include "tasks/task.h"

namespace ortune::server {

struct ModelEntry {
  std::string name;  ///< In routes and in requests.
  std::shared_ptr<const Task> task;
  LoadOptions load;
  std::string alias;  ///< Another name, for the routes that only this entry suits.
  std::optional<BatcherOptions> batching;  ///< In the place of the server's.
};

/// A model that is to be served after a reload.
struct Listing {
  std::string name;
  /// Gives the entry of that name, and then any whose alias it is. They are replaced together.
  std::function<std::vector<ModelEntry>()> open;
};

/// What a reload did, by the models' names.
struct Reloaded {
  struct Failure {
    std::string name;
    std::string why;
    bool stays = false;  ///< An older model of that name goes on serving.
  };

  std::vector<std::string> loaded;
  std::vector<std::string> removed;
  std::vector<Failure> failed;
};

struct Limits {
  std::size_t body = std::size_t{32} << 20U;
  std::size_t result = std::size_t{128} << 20U;  ///< The bytes of a request's results.
  std::size_t inputs = 2048;                     ///< Texts, or rows of a tensor, in a request.
  std::size_t connections = 4096;
};

struct ServerOptions {
  std::string host = "127.0.0.1";
  int port = 8000;
  std::optional<std::string> api_key;
  bool no_auth = false;  ///< Answer anyone, on any address and under any name.
  bool log_requests = false;
  Limits limits;
  BatcherOptions batching;
  /// With `log_requests`, it is given a line of JSON for each request, on a thread of its own.
  std::function<void(std::string_view lines)> request_log;
  /// Gives the HTML of `/`.
  std::function<std::string(const std::vector<ModelStatus>&)> status_page;
  /// Profiles a model before it is ready.
  std::function<Placement(const Context&, const ModelEntry&)> explain;
};

/// Throws Error unless the options say who may use the server, as they must beyond loopback.
void check_access(const ServerOptions& options);

/// Listens from the start, and answers for each model once load() has warmed it up. Only stop()
/// ends its work; it ignores the CancelToken of `context`.
class Server {
 public:
  Server(Context context, std::vector<ModelEntry> models, ServerOptions options);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  /// Throws Error (`cancelled`) if another thread calls stop().
  void load();
  /// Loads and warms the models of `list` that are new or have changed, and then serves just those
  /// of the list, all at once. One that fails leaves the old one serving. If `list` throws, or
  /// names clash, nothing changes and it throws too. Call it after load(), from one thread at a
  /// time.
  Reloaded reload(const std::function<std::vector<Listing>()>& list);
  /// Stops listening and loading, and finishes the requests that were accepted. So does destroying.
  void stop();
  [[nodiscard]] std::string url() const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace ortune::server
