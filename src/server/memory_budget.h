#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <map>
#include <mutex>
#include <optional>

namespace ortune::server {

/// Bounds the memory of the bodies under way, so that neither a slow client nor a huge one can use
/// it up for the rest. It reads no clock, and is safe to use from several threads.
class MemoryBudget {
 public:
  using Time = std::chrono::steady_clock::time_point;
  /// How long a client may hold memory that others need, without making headway.
  static constexpr std::chrono::seconds kPatience{2};

  struct Claim {
    std::size_t bytes = 0;
    /// When its client last made headway. Unset while it is the server's turn.
    std::optional<Time> headway;
    std::function<void()> evict;
  };

  explicit MemoryBudget(std::size_t bytes) : most_(bytes) {}

  /// Replaces the claim of `owner`.
  void hold(const void* owner, Claim claim);
  void release(const void* owner);
  /// Whether `owner` may keep what it holds. Claims of 8 times that or more do not count against
  /// it, and those of clients that have stalled are evicted to make room.
  bool admit(const void* owner, Time now);

 private:
  std::size_t most_;
  std::mutex mutex_;
  std::map<const void*, Claim> claims_;
};

}  // namespace ortune::server
