#include "engine/device_turn.h"

#include <gtest/gtest.h>

#include <atomic>
#include <thread>
#include <vector>

#include "providers/list.h"

namespace ortune {
namespace {

/// Whether a turn for `use` ever overlapped with steady calls from other threads.
bool overlaps_calls(const ProviderSpec& provider, DeviceTurn::Use use) {
  std::atomic<int> calls = 0;
  std::atomic<int> made = 0;
  std::atomic<bool> done = false;
  std::vector<std::jthread> callers(3);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      for (; !done; ++made) {
        const DeviceTurn turn(&provider, DeviceTurn::Use::call);
        ++calls;
        std::this_thread::yield();
        --calls;
      }
    });
  }
  bool overlapped = false;
  for (int turns = 0; turns < 100 || made < 100; ++turns) {
    const DeviceTurn turn(&provider, use);
    const DeviceTurn nested(&provider, DeviceTurn::Use::call);
    std::this_thread::yield();
    overlapped |= calls > 0;
  }
  done = true;
  return overlapped;
}

TEST(DeviceTurn, ACaptureHasTheGpuAlone) {
  EXPECT_FALSE(overlaps_calls(kCuda, DeviceTurn::Use::capture));
}

TEST(DeviceTurn, WebGpuTakesOneCallAtATime) {
  EXPECT_FALSE(overlaps_calls(kWebGpu, DeviceTurn::Use::call));
}

TEST(DeviceTurn, CallsGoOnWhileAModelLoadsOnTheSameGpu) {
  {
    const DeviceTurn loading(&kTensorRt, DeviceTurn::Use::loading);
    std::thread([] { const DeviceTurn call(&kCuda, DeviceTurn::Use::call); }).join();
    EXPECT_TRUE(DeviceTurn::is_loading(kCuda));
    EXPECT_FALSE(DeviceTurn::is_loading(kWebGpu));
  }
  EXPECT_FALSE(DeviceTurn::is_loading(kCuda));
}

}  // namespace
}  // namespace ortune
