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

namespace ortune::server {

struct RequestCounts {
  static constexpr std::array kBounds{0.001, 0.0025, 0.005, 0.01, 0.02, 0.05,
                                      0.1,   0.25,   1.0,   5.0,  30.0};

  std::map<int, std::uint64_t> by_status;
  // The rest count only requests that succeeded.
  std::uint64_t truncated = 0;  ///< Texts.
  std::array<std::uint64_t, kBounds.size() + 1> by_time{};
  double seconds = 0;
  std::vector<double> latencies;  ///< Of the latest requests. In a ModelStatus, they are sorted.
};

/// Counts the requests for one model. Safe to use from several threads.
class RequestMetrics {
 public:
  void add(int status, double seconds, std::size_t truncated);
  [[nodiscard]] RequestCounts counts() const;

 private:
  mutable std::mutex mutex_;
  RequestCounts counts_;
  std::size_t succeeded_ = 0;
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
std::string prometheus_text(const std::vector<ModelStatus>& models);

}  // namespace ortune::server
