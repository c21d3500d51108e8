#include "engine/device_turn.h"

#include <atomic>
#include <map>
#include <mutex>
#include <shared_mutex>
#include <string_view>

namespace ortune {
namespace {

thread_local bool holds_turn = false;

}  // namespace

struct DeviceTurn::Gate {
  std::mutex entrance;  ///< Held while waiting, so that steady calls cannot starve a capture.
  std::shared_mutex device;
  std::atomic<int> loading = 0;
};

DeviceTurn::Gate& DeviceTurn::gate_of(const ProviderSpec& provider) {
  static std::mutex mutex;
  // Never destroyed, since a program may release its models during static destruction.
  static auto& gates = *new std::map<std::string_view, Gate>;
  const std::scoped_lock lock(mutex);
  return gates[provider.device_memory];
}

DeviceTurn::DeviceTurn(const ProviderSpec* provider, Use use) {
  if (provider == nullptr || holds_turn) return;
  gate_ = &gate_of(*provider);
  alone_ = use == Use::capture || !provider->concurrent;
  loading_ = use == Use::loading;
  if (loading_) ++gate_->loading;
  const std::scoped_lock lock(gate_->entrance);
  if (alone_) {
    gate_->device.lock();
  } else {
    gate_->device.lock_shared();
  }
  holds_turn = true;
}

DeviceTurn::~DeviceTurn() {
  if (gate_ == nullptr) return;
  holds_turn = false;
  if (loading_) --gate_->loading;
  if (alone_) {
    gate_->device.unlock();
  } else {
    gate_->device.unlock_shared();
  }
}

bool DeviceTurn::is_loading(const ProviderSpec& provider) { return gate_of(provider).loading > 0; }

}  // namespace ortune
