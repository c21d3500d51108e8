#pragma once

#include <cstddef>
#include <functional>
#include <random>
#include <vector>

#include "base/json.h"

namespace ortune {

/// One round of calls. It ends after `calls` of them or, if that is 0, after `seconds`.
struct Load {
  double seconds = 0;
  std::size_t calls = 0;
  std::size_t first = 0;  ///< The number of its first call.
  int concurrency = 1;
  double rate = 0;  ///< Calls a second; 0 for as many as are served.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Load, seconds, calls, first, concurrency, rate)

struct Round {
  double seconds = 0;
  double cpu_seconds = 0;
  std::size_t calls = 0;
  std::size_t items = 0;
  std::vector<double> latencies;  ///< Of all calls, or an even sample of very many.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Round, seconds, cpu_seconds, calls, items, latencies)

class LoadGenerator {
 public:
  /// Makes call `number`, and returns how many items it had.
  using Call = std::function<std::size_t(std::size_t number)>;

  Round run(const Call& call, const Load& load);

 private:
  std::mt19937 random_;
  /// When the next call is due, from the start of a round. It is negative while there is a backlog,
  /// so a queue goes on growing from one round to the next.
  double due_ = 0;
};

/// Helper threads spin for a while after their last work, and would slow the next process down.
void wait_until_idle();

}  // namespace ortune
