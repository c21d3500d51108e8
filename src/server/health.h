#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "ortune/context.h"

namespace ortune::server {

/// Knows whether a loaded model still works, by running it on an input that it has taken before.
/// That also tells a fault of the runtime or the device from a request that is at fault.
class Health {
 public:
  using Verdict = std::function<void(bool works)>;

  /// `check` throws if the model fails, and is empty if no such input is known. A model `on_device`
  /// is checked every few seconds, since a device can die while it is idle.
  Health(Context context, std::string name, std::function<void()> check, bool on_device);
  Health(const Health&) = delete;
  Health& operator=(const Health&) = delete;
  ~Health();

  [[nodiscard]] bool works() const { return works_; }
  /// For a request that has failed. `then` is called after the next check, on another thread.
  void verify(bool device_failed, Verdict then);
  void succeeded();

 private:
  void watch(bool on_device);
  void run_check();
  void set(bool works, const std::string& why = {});

  Context context_;
  std::string name_;
  std::function<void()> check_;
  std::atomic<bool> works_ = true;
  std::mutex mutex_;
  std::condition_variable wanted_;
  std::vector<Verdict> waiting_;
  bool closing_ = false;
  std::thread thread_;  // Last, so that it starts after what it uses.
};

}  // namespace ortune::server
