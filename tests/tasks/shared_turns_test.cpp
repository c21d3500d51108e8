#include "tasks/transcribe/shared_turns.h"

#include <gmock/gmock.h>

#include <future>
#include <mutex>
#include <thread>

namespace ortune {
namespace {

/// It hears each utterance's language as its text, and takes long enough for callers to queue.
struct EchoingRecogniser final : Recogniser {
  [[nodiscard]] const SpeechPlacement& placement() const override { return nowhere; }

  [[nodiscard]] std::vector<Heard> recognise(std::span<const Utterance> utterances) override {
    {
      const std::scoped_lock lock(mutex);
      most_running = std::max(most_running, ++running);
      largest_turn = std::max(largest_turn, utterances.size());
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    const std::scoped_lock lock(mutex);
    --running;
    std::vector<Heard> all;
    for (const Utterance& each : utterances) {
      if (each.language == "0") throw std::runtime_error("it is the bad one");
      all.push_back({.language = each.language});
    }
    return all;
  }

  SpeechPlacement nowhere;
  std::mutex mutex;
  int running = 0;
  int most_running = 0;
  std::size_t largest_turn = 0;
};

/// Returns the most utterances that shared a call.
std::size_t largest_turn_within(TurnLimits limits) {
  auto owned = std::make_unique<EchoingRecogniser>();
  const EchoingRecogniser& model = *owned;
  const auto shared = in_shared_turns(std::move(owned), limits);
  const std::vector<float> samples(100);
  const auto call = [&](const std::string& name) {
    const Utterance own{.samples = samples, .language = name};
    for (int round = 0; round < 20; ++round) {
      try {
        EXPECT_EQ(shared->recognise({&own, 1}).at(0).language, name);
      } catch (const std::runtime_error&) {
        EXPECT_EQ(name, "0");
      }
    }
  };
  std::vector<std::future<void>> callers(16);
  for (int number = 0; auto& each : callers) {
    each = std::async(std::launch::async, call, std::to_string(number++));
  }
  for (auto& each : callers) each.get();
  EXPECT_LE(model.most_running, limits.streams);
  return model.largest_turn;
}

TEST(SharedTurns, MergesCallersWithinTheLimitsAndFailsOnlyTheBadOne) {
  EXPECT_EQ(largest_turn_within({.streams = 2, .utterances = 4, .samples = 1000}), 4);
  EXPECT_EQ(largest_turn_within({.streams = 1, .utterances = 8, .samples = 350}), 3);
}

}  // namespace
}  // namespace ortune
