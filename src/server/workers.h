#pragma once

#include <cstddef>
#include <functional>
#include <memory>

namespace ortune::server {

/// Threads for reading and writing large documents, which would hold up every connection on a
/// thread of the network. Each class of size has its own, so no task waits for a far larger one.
class Workers {
 public:
  static constexpr std::size_t kSmall = 32U << 10U;

  Workers();
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  /// Finishes the tasks that it was given.
  ~Workers();

  /// `task` works on `bytes` bytes, and must not throw. Under kSmall, the calling thread runs it.
  void run(std::size_t bytes, std::function<void()> task) const;

 private:
  struct Lanes;
  std::unique_ptr<Lanes> lanes_;
};

/// How many threads the network has, and each class of size.
unsigned server_threads();

}  // namespace ortune::server
