#include "measure/load.h"

#include <algorithm>
#include <chrono>
#include <mutex>
#include <thread>
#include <utility>

#include "base/clock.h"
#include "base/platform/system.h"

namespace ortune {
namespace {

/// Keeps every call until there are many, and then every second, every fourth and so on.
class Latencies {
 public:
  void add(double seconds) {
    constexpr std::size_t kMost = 20'000;
    if (seen_++ % stride_ == 0) kept_.push_back(seconds);
    if (kept_.size() < kMost) return;
    for (std::size_t i = 0; i < kMost / 2; ++i) kept_[i] = kept_[2 * i];
    kept_.resize(kMost / 2);
    stride_ *= 2;
  }
  [[nodiscard]] const std::vector<double>& kept() const { return kept_; }

 private:
  std::vector<double> kept_;
  std::size_t seen_ = 0;
  std::size_t stride_ = 1;
};

/// A sleep ends late, which would count as latency.
void wait_for(const Stopwatch& watch, double moment) {
  constexpr double kLateness = 0.0002;
  std::this_thread::sleep_for(std::chrono::duration<double>(moment - kLateness - watch.seconds()));
  while (watch.seconds() < moment) std::this_thread::yield();
}

}  // namespace

Round LoadGenerator::run(const MakeCall& call, std::size_t call_size, const Load& load) {
  Round round{.end = load.first};
  const std::size_t last = load.items > 0 ? load.first + load.items : SIZE_MAX;
  Latencies latencies;
  std::mutex mutex;
  const double cpu_before = platform::process_cpu_seconds();
  const Stopwatch watch;

  const auto is_over = [&] {
    if (round.end == last) return true;
    if (load.seconds == 0 || round.calls < (load.rate > 0 ? 1 : callers_)) return false;
    return std::max(watch.seconds(), load.rate > 0 ? due_ : 0) >= load.seconds;
  };
  threads_.run(callers_, [&](std::size_t /*caller*/) {
    std::unique_lock lock(mutex);
    while (!is_over()) {
      ++round.calls;
      const std::size_t count = std::min(call_size, last - round.end);
      const std::size_t first = std::exchange(round.end, round.end + count);
      const double due = due_;
      if (load.rate > 0) due_ += std::exponential_distribution(load.rate)(random_);
      lock.unlock();
      if (load.rate > 0) wait_for(watch, due);
      const double start = load.rate > 0 ? due : watch.seconds();
      const std::size_t items = call(first, count);
      const double end = watch.seconds();
      lock.lock();
      round.items += items;
      if (load.detailed) latencies.add(end - start);
    }
  });

  round.seconds = watch.seconds();
  round.cpu_seconds = platform::process_cpu_seconds() - cpu_before;
  round.latencies = latencies.kept();
  if (load.rate > 0) due_ -= round.seconds;
  return round;
}

void wait_until_idle() {
  // The system adds another thread's time only at its clock's ticks, which can be 16 ms apart.
  constexpr auto kStep = std::chrono::milliseconds(4);
  constexpr int kQuietSteps = 4;
  constexpr double kIdleSeconds = 0.001;
  for (int step = 0, quiet = 0; step < 100 && quiet < kQuietSteps; ++step) {
    const double before = platform::process_cpu_seconds();
    std::this_thread::sleep_for(kStep);
    quiet = platform::process_cpu_seconds() - before < kIdleSeconds ? quiet + 1 : 0;
  }
}

}  // namespace ortune
