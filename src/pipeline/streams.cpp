#include "pipeline/streams.h"

#include <utility>

namespace ortune {

Streams::Job::Job(Streams& streams, std::size_t count, Work work)
    : streams_(streams), work_(std::move(work)), count_(count) {
  if (count == 0) return;
  const std::scoped_lock lock(streams.mutex_);
  while (streams.threads_.size() < streams.count_) {
    streams.threads_.emplace_back(&Streams::serve, &streams);
  }
  streams.queue_.push_back(this);
  streams.pending_.notify_all();
}

Streams::Job::~Job() {
  std::unique_lock lock(streams_.mutex_);
  skip_rest();
  finished_.wait(lock, [this] { return running_ == 0; });
}

void Streams::Job::wait() {
  std::unique_lock lock(streams_.mutex_);
  finished_.wait(lock, [this] { return next_ == count_ && running_ == 0; });
  if (error_) std::rethrow_exception(error_);
}

void Streams::Job::skip_rest() {
  next_ = count_;
  std::erase(streams_.queue_, this);
}

Streams::Streams(int count) : count_(static_cast<std::size_t>(count)) {}

Streams::~Streams() {
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
  }
  pending_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void Streams::run(std::size_t count, const Work& work) {
  if (count > 1 && count_ > 1) {
    Job(*this, count, work).wait();
    return;
  }
  for (std::size_t batch = 0; batch < count; ++batch) work(batch);
}

void Streams::serve() {
  std::unique_lock lock(mutex_);
  while (true) {
    pending_.wait(lock, [this] { return closing_ || !queue_.empty(); });
    if (queue_.empty()) return;
    Job& job = *queue_.front();
    const std::size_t batch = job.next_++;
    if (job.next_ == job.count_) queue_.pop_front();
    ++job.running_;

    lock.unlock();
    std::exception_ptr error;
    try {
      job.work_(batch);
    } catch (...) {
      error = std::current_exception();
    }
    lock.lock();

    if (error && !job.error_) {
      job.error_ = std::move(error);
      job.skip_rest();
    }
    if (--job.running_ == 0 && job.next_ == job.count_) job.finished_.notify_all();
  }
}

}  // namespace ortune
