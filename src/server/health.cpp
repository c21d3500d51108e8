#include "server/health.h"

#include <fmt/format.h>

#include <chrono>
#include <utility>

namespace ortune::server {

Health::Health(Context context, std::string name, std::function<void()> check, bool on_device)
    : context_(std::move(context)),
      name_(std::move(name)),
      check_(std::move(check)),
      thread_(&Health::watch, this, on_device) {}

Health::~Health() {
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
  }
  wanted_.notify_one();
  thread_.join();
}

void Health::verify(bool device_failed, Verdict then) {
  if (!check_ && device_failed) set(false, "its device has failed");
  const std::scoped_lock lock(mutex_);
  waiting_.push_back(std::move(then));
  wanted_.notify_one();
}

// A success counts only if there is no check. Some requests, such as a silent clip, succeed without
// running the model.
void Health::succeeded() {
  if (!check_) set(true);
}

void Health::set(bool works, const std::string& why) {
  if (works_.exchange(works) == works) return;
  context_.log(works ? LogLevel::info : LogLevel::warning,
               works ? fmt::format("`{}` works again", name_)
                     : fmt::format("`{}` is no longer ready: {}", name_, why));
}

void Health::run_check() try {
  check_();
  set(true);
} catch (const std::exception& error) {
  set(false, error.what());
}

void Health::watch(bool on_device) {
  std::unique_lock lock(mutex_);
  while (true) {
    wanted_.wait_for(lock, std::chrono::seconds(works_ ? 5 : 1),
                     [this] { return closing_ || !waiting_.empty(); });
    if (closing_) return;
    const std::vector<Verdict> asking = std::exchange(waiting_, {});
    lock.unlock();
    if (check_ && (on_device || !works_ || !asking.empty())) run_check();
    for (const Verdict& then : asking) then(works_);
    lock.lock();
  }
}

}  // namespace ortune::server
