#include "engine/thread_lending.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <thread>

#include "hardware/machine.h"

namespace ortune {
namespace {

/// Of the whole process, since all sessions share its cores.
std::atomic<int> calls_in_progress = 0;
/// While any session closes, no thread stays parked: its requests may be queued behind them.
std::atomic<int> sessions_closing = 0;
/// A pool whose queue is full runs a request on the thread that makes it.
thread_local bool is_asking = false;

std::atomic<int>& parked_in_pool_of(const ort::OrtEnv* environment) {
  static std::mutex mutex;
  static std::map<const ort::OrtEnv*, std::atomic<int>> counts;
  const std::scoped_lock lock(mutex);
  return counts[environment];
}

}  // namespace

bool lends_threads(const EngineOptions& options) {
  const Settings& settings = options.settings;
  return settings.lend_threads && settings.streams > 1 && settings.threads > 1 &&
         !options.profile && is_cpu_only(options.providers);
}

ThreadLending::Call::Call(ThreadLending& lending)
    : at_once(++calls_in_progress), lending_(lending) {
  ++lending.own_calls_;
  for (int missing = lending.shortfall(); missing > 0; --missing) lending.ask_to_park();
}

ThreadLending::Call::~Call() {
  --lending_.own_calls_;
  --calls_in_progress;
}

ThreadLending::ThreadLending(const ort::Api& api, const OpenSession& session, int threads)
    : api_(api),
      session_(session.handle.get()),
      pool_threads_(threads - 1),
      spare_cores_(session.in_shared_pool ? 0 : std::max(0, probe_machine().cores - threads)),
      parked_(session.in_shared_pool ? parked_in_pool_of(session.environment.environment.get())
                                     : own_parked_) {}

ThreadLending::~ThreadLending() {
  ++sessions_closing;
  std::unique_lock lock(mutex_);
  ended_.wait(lock, [this] { return requests_ == 0; });
  --sessions_closing;
}

int ThreadLending::shortfall() const {
  const int calls = std::max<int>(own_calls_, calls_in_progress - spare_cores_);
  const int wanted = sessions_closing > 0 ? 0 : std::clamp(calls - 1, 0, pool_threads_);
  return wanted - parked_;
}

void ThreadLending::ask_to_park() {
  // A request goes to a random thread, and waits there if that one is parked already.
  constexpr int kMostRequestsAThread = 32;
  if (requests_ >= kMostRequestsAThread * pool_threads_) return;
  ++requests_;
  const auto on_pool_thread = [](void* self, ort::OrtValue** /*outputs*/, std::size_t /*count*/,
                                 ort::OrtStatus* refusal) {
    auto& lending = *static_cast<ThreadLending*>(self);
    // It pairs with the increment above. ThreadSanitizer cannot see the runtime's own queue.
    static_cast<void>(lending.requests_.load());
    if (refusal != nullptr) lending.api_.ReleaseStatus(refusal);
    if (!is_asking) lending.park();
    lending.end_request();
  };
  is_asking = true;
  ort::OrtStatus* failure = api_.RunAsync(session_, nullptr, nullptr, nullptr, 0, nullptr, 0,
                                          nullptr, on_pool_thread, this);
  is_asking = false;
  if (failure == nullptr) return;
  api_.ReleaseStatus(failure);  // The calls then compete for the cores, which costs only time.
  end_request();
}

void ThreadLending::park() {
  // A stream is briefly out of the runtime between its batches, so one idle look is not enough.
  constexpr auto kLook = std::chrono::milliseconds(1);
  constexpr int kIdleLooks = 3;
  std::unique_lock lock(mutex_);
  if (shortfall() <= 0) return;
  ++parked_;
  for (int idle = 0; idle < kIdleLooks;) {
    lock.unlock();
    std::this_thread::sleep_for(kLook);
    if (shortfall() > 0) ask_to_park();
    lock.lock();
    idle = shortfall() < 0 ? idle + 1 : 0;
  }
  --parked_;
}

void ThreadLending::end_request() {
  const std::scoped_lock lock(mutex_);
  if (--requests_ == 0) ended_.notify_all();
}

}  // namespace ortune
