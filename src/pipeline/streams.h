#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace ortune {

/// Threads that take batches from jobs, oldest job first. They start when first needed.
class Streams {
 public:
  using Work = std::function<void(std::size_t batch)>;

  /// Calls `work` for batches 0 to `count` - 1, starting at once. Destroying it skips those that
  /// have not begun and waits for the others, so `work` may refer to anything that outlives it.
  class Job {
   public:
    Job(Streams& streams, std::size_t count, Work work);
    Job(const Job&) = delete;
    Job& operator=(const Job&) = delete;
    ~Job();

    /// Rethrows the first exception of `work`, after which no batch was begun.
    void wait();

   private:
    friend class Streams;
    void skip_rest();

    Streams& streams_;
    Work work_;
    std::size_t count_;
    std::size_t next_ = 0;
    std::size_t running_ = 0;
    std::exception_ptr error_;
    std::condition_variable finished_;
  };

  explicit Streams(int count);
  Streams(const Streams&) = delete;
  Streams& operator=(const Streams&) = delete;
  ~Streams();

  /// Does a job and waits for it; on the calling thread where no other could help.
  void run(std::size_t count, const Work& work);

 private:
  void serve();

  std::size_t count_;
  std::mutex mutex_;
  std::condition_variable pending_;
  std::deque<Job*> queue_;
  bool closing_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace ortune
