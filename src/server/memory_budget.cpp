#include "server/memory_budget.h"

#include <utility>
#include <vector>

namespace ortune::server {

void MemoryBudget::hold(const void* owner, Claim claim) {
  const std::scoped_lock lock(mutex_);
  claims_[owner] = std::move(claim);
}

void MemoryBudget::release(const void* owner) {
  const std::scoped_lock lock(mutex_);
  claims_.erase(owner);
}

bool MemoryBudget::admit(const void* owner, Time now) {
  constexpr std::size_t kFarLarger = 8;
  std::unique_lock lock(mutex_);
  const std::size_t own = claims_[owner].bytes;
  std::size_t others = 0;
  std::vector<const void*> stalled;
  for (const auto& [other, claim] : claims_) {
    if (other == owner || claim.bytes >= kFarLarger * own) continue;
    others += claim.bytes;
    if (claim.headway && now - *claim.headway > kPatience) stalled.push_back(other);
  }
  const auto fits = [&] { return others == 0 || others + own <= most_; };
  std::vector<Claim> evicted;
  for (; !fits() && !stalled.empty(); stalled.pop_back()) {
    others -= evicted.emplace_back(std::move(claims_.extract(stalled.back()).mapped())).bytes;
  }
  lock.unlock();
  for (const Claim& claim : evicted) claim.evict();
  return fits();
}

}  // namespace ortune::server
