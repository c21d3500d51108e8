#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "ortune/batcher.h"
#include "ortune/explain.h"
#include "server/account.h"

namespace ortune::server {

struct RequestCounts {
  static constexpr std::array kBounds{0.001, 0.0025, 0.005, 0.01, 0.02, 0.05,
                                      0.1,   0.25,   1.0,   5.0,  30.0};

  std::map<int, std::uint64_t> by_status;
  // The rest count only requests that succeeded.
  std::uint64_t tokens = 0;
  std::uint64_t truncated = 0;  ///< Texts.
  std::array<std::uint64_t, kBounds.size() + 1> by_time{};
  double seconds = 0;
  std::vector<double> latencies;  ///< Of the latest requests. In a ModelStatus, they are sorted.
};

/// What is counted of the server as a whole.
struct ServerCounts {
  std::map<std::pair<std::string, int>, std::uint64_t> responses;  ///< By route and status.
  std::map<int, std::uint64_t>
      without_model;          ///< By status: those refused before a model was known.
  std::uint64_t reloads = 0;  ///< In which nothing failed.
  std::uint64_t failed_reloads = 0;
  std::uint64_t dropped_lines = 0;  ///< Of the request log.
};

/// Models are counted by name, so their counts outlast a reload. Safe to use from several threads.
class RequestMetrics {
 public:
  void add(const Answered& request);
  void count(std::uint64_t ServerCounts::* event);
  [[nodiscard]] RequestCounts of_model(const std::string& name) const;
  [[nodiscard]] ServerCounts of_server() const;

 private:
  mutable std::mutex mutex_;
  std::map<std::string, RequestCounts> models_;
  ServerCounts server_;
};

struct ModelStatus : RequestCounts {
  std::string name;
  std::string task;
  bool ready = false;   ///< Loaded and warm.
  bool failed = false;  ///< It has stopped working since.
  Configuration configuration;
  std::optional<Placement> placement;
  BatcherStats work;
};

/// In Prometheus's text format.
std::string prometheus_text(const std::vector<ModelStatus>& models, const ServerCounts& server);

}  // namespace ortune::server
