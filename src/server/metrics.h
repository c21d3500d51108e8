#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "server/server.h"

namespace ortune::server {

/// Counts the requests for one model. Safe to use from several threads.
class RequestMetrics {
 public:
  static constexpr std::array kBounds{0.001, 0.0025, 0.005, 0.01, 0.02, 0.05,
                                      0.1,   0.25,   1.0,   5.0,  30.0};

  struct Counts {
    std::map<int, std::uint64_t> by_status;
    // The rest count only requests that succeeded.
    std::uint64_t truncated = 0;  ///< Texts.
    std::array<std::uint64_t, kBounds.size() + 1> by_time{};
    double seconds = 0;
    std::vector<double> latest;
  };

  void add(int status, double seconds, std::size_t truncated = 0);
  [[nodiscard]] Counts counts() const;

 private:
  mutable std::mutex mutex_;
  Counts counts_;
  std::size_t succeeded_ = 0;
};

struct ModelMetrics {
  ModelStatus status;
  RequestMetrics::Counts requests;
};

/// In Prometheus's text format.
std::string prometheus_text(const std::vector<ModelMetrics>& models);

}  // namespace ortune::server
