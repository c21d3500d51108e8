#include "server/request_log.h"

#include <fmt/chrono.h>

#include <chrono>
#include <utility>

namespace ortune::server {
namespace {

/// Names of models and routes have no character that JSON must escape.
std::string name_or_null(std::string_view name) {
  return name.empty() ? "null" : fmt::format("\"{}\"", name);
}

std::string milliseconds_or_null(std::optional<double> seconds) {
  return seconds ? fmt::format("{:.3f}", 1000 * *seconds) : "null";
}

std::string log_line(const Answered& request) {
  const auto now = std::chrono::duration_cast<std::chrono::milliseconds>(
                       std::chrono::system_clock::now().time_since_epoch())
                       .count();
  const Account& account = request.account;
  return fmt::format(
      R"({{"time":"{:%Y-%m-%dT%H:%M:%S}.{:03}Z","id":"{}","method":"{}","route":{},"model":{},)"
      R"("status":{},"inputs":{},"tokens":{},"truncated":{},"total_ms":{},"read_ms":{},)"
      R"("prepare_ms":{},"queue_ms":{},"compute_ms":{}}})"
      "\n",
      fmt::gmtime(static_cast<std::time_t>(now / 1000)), now % 1000, request.id, request.method,
      name_or_null(request.route), name_or_null(account.model), request.status, account.inputs,
      account.tokens, account.truncated, milliseconds_or_null(request.read + request.seconds),
      milliseconds_or_null(request.read), milliseconds_or_null(account.prepare),
      milliseconds_or_null(account.queue), milliseconds_or_null(account.compute));
}

}  // namespace

RequestLog::RequestLog(std::function<void(std::string_view)> write) : write_(std::move(write)) {}

RequestLog::~RequestLog() {
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
  }
  wanted_.notify_one();
  thread_.join();
}

bool RequestLog::add(const Answered& request) {
  constexpr std::size_t kMostWaiting = std::size_t{4} << 20U;
  const std::string line = log_line(request);
  const std::scoped_lock lock(mutex_);
  if (lines_.size() >= kMostWaiting) return false;
  lines_ += line;
  wanted_.notify_one();
  return true;
}

void RequestLog::drain() {
  std::unique_lock lock(mutex_);
  while (true) {
    wanted_.wait(lock, [this] { return closing_ || !lines_.empty(); });
    if (lines_.empty()) return;
    const std::string lines = std::exchange(lines_, {});
    lock.unlock();
    write_(lines);
    lock.lock();
  }
}

}  // namespace ortune::server
