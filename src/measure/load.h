#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <random>
#include <vector>

#include "pipeline/streams.h"

namespace ortune {

/// The work of one round. It ends after `items` or after `seconds`; 0 means no such limit.
struct Load {
  std::size_t items = 0;
  double seconds = 0;
  std::size_t first = 0;      ///< The item to start at. After the last comes the first again.
  double rate = 0;            ///< Calls a second; 0 for as many as are served.
  bool detailed = false;      ///< Record latencies, steps and memory too.
  std::size_t most_rows = 0;  ///< Cut each call of tensors to this many rows; 0 leaves it whole.
};

struct Round {
  double seconds = 0;
  double cpu_seconds = 0;
  std::size_t calls = 0;
  std::size_t items = 0;          ///< Or rows, if the workload counts those.
  std::vector<double> latencies;  ///< Of all calls, or an even sample of very many.
  std::size_t end = 0;            ///< The item after its last.
  std::array<double, 3> steps{};  ///< Seconds, by Step.
  std::uint64_t peak_bytes = 0;
};

class LoadGenerator {
 public:
  /// Makes one call on `count` items, and returns what it adds to Round::items.
  using MakeCall = std::function<std::size_t(std::size_t first, std::size_t count)>;

  explicit LoadGenerator(int callers) : callers_(callers), threads_(callers) {}

  Round run(const MakeCall& call, std::size_t call_size, const Load& load);

 private:
  std::size_t callers_;
  Streams threads_;
  std::mt19937 random_;
  /// When the next call is due, from the start of a round. It is negative while there is a backlog,
  /// so a queue goes on growing from one round to the next.
  double due_ = 0;
};

/// Helper threads spin for a while after their last work, and would slow the next process down.
void wait_until_idle();

}  // namespace ortune
