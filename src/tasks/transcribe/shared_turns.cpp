#include "tasks/transcribe/shared_turns.h"

#include <algorithm>
#include <condition_variable>
#include <list>
#include <mutex>

namespace ortune {
namespace {

class SharedTurns final : public Recogniser {
 public:
  SharedTurns(std::unique_ptr<Recogniser> model, TurnLimits limits)
      : model_(std::move(model)), limits_(limits) {}

  [[nodiscard]] const SpeechPlacement& placement() const override { return model_->placement(); }

  [[nodiscard]] std::vector<Heard> recognise(std::span<const Utterance> utterances) override {
    Caller own{utterances};
    std::unique_lock lock(mutex_);
    waiting_.push_back(&own);
    changed_.wait(lock, [&] {
      return own.done ||
             (running_ < limits_.streams && !waiting_.empty() && waiting_.front() == &own);
    });
    if (!own.done) {
      const Callers turn = take_turn();
      ++running_;
      changed_.notify_all();
      lock.unlock();
      run(turn);
      lock.lock();
      --running_;
      for (Caller* each : turn) each->done = true;
      changed_.notify_all();
    }
    if (own.error) std::rethrow_exception(own.error);
    return std::move(own.heard);
  }

 private:
  struct Caller {
    std::span<const Utterance> utterances;
    std::vector<Heard> heard;
    std::exception_ptr error;
    bool done = false;
  };
  using Callers = std::list<Caller*>;

  /// It leaves a share of the callers to each other stream that is free.
  Callers take_turn() {
    const std::size_t free = limits_.streams - running_;
    const std::size_t most = (waiting_.size() + free - 1) / free;
    Callers turn;
    std::size_t utterances = 0;
    std::size_t samples = 0;
    while (turn.size() < most) {
      utterances += waiting_.front()->utterances.size();
      for (const Utterance& each : waiting_.front()->utterances) samples += each.samples.size();
      if (!turn.empty() && (utterances > limits_.utterances || samples > limits_.samples)) break;
      turn.splice(turn.end(), waiting_, waiting_.begin());
    }
    return turn;
  }

  void run(const Callers& turn) const {
    if (turn.size() > 1 && try_together(turn)) return;
    for (Caller* caller : turn) {
      try {
        caller->heard = model_->recognise(caller->utterances);
      } catch (...) {
        caller->error = std::current_exception();
      }
    }
  }

  [[nodiscard]] bool try_together(const Callers& turn) const try {
    std::vector<Utterance> all;
    for (const Caller* caller : turn) {
      std::ranges::copy(caller->utterances, std::back_inserter(all));
    }
    std::vector<Heard> heard = model_->recognise(all);
    auto next = std::make_move_iterator(heard.begin());
    for (Caller* caller : turn) {
      caller->heard.assign(next, next + std::ssize(caller->utterances));
      next += std::ssize(caller->utterances);
    }
    return true;
  } catch (...) {
    return false;
  }

  std::unique_ptr<Recogniser> model_;
  TurnLimits limits_;
  std::mutex mutex_;
  std::condition_variable changed_;
  Callers waiting_;
  std::size_t running_ = 0;
};

}  // namespace

std::unique_ptr<Recogniser> in_shared_turns(std::unique_ptr<Recogniser> model, TurnLimits limits) {
  return std::make_unique<SharedTurns>(std::move(model), limits);
}

}  // namespace ortune
