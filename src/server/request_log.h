#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <string>
#include <thread>

#include "server/account.h"

namespace ortune::server {

/// A line of JSON for each request. A thread of its own writes them, so that a reader who stalls
/// holds up no request.
class RequestLog {
 public:
  /// `write` gets whole lines, and must not throw.
  explicit RequestLog(std::function<void(std::string_view)> write);
  RequestLog(const RequestLog&) = delete;
  RequestLog& operator=(const RequestLog&) = delete;
  /// Writes the lines that are left.
  ~RequestLog();

  /// False if the line was dropped, because too many are waiting. Safe on any thread.
  bool add(const Answered& request);

 private:
  void drain();

  std::function<void(std::string_view)> write_;
  std::mutex mutex_;
  std::condition_variable wanted_;
  std::string lines_;
  bool closing_ = false;
  std::thread thread_{&RequestLog::drain, this};  // Last, so that it starts after what it uses.
};

}  // namespace ortune::server
