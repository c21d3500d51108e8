#include "tune/speeds.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace ortune {

// Dijkstra's algorithm, with variances as the lengths.
Speeds::Speeds(const Field& field, const Entry& root, std::map<const Entry*, Comparison> known) {
  known[&root] = {.rounds = SIZE_MAX};
  std::map<const Entry*, Comparison> reached = known;
  while (!reached.empty()) {
    const auto nearest =
        std::ranges::min_element(reached, {}, [](const auto& each) { return each.second.error; });
    const auto& [via, so_far] = *speeds_.insert(reached.extract(nearest)).position;
    for (const Entry& entry : field.entries()) {
      if (speeds_.contains(&entry) || known.contains(&entry)) continue;
      const auto step = field.compare(entry, *via);
      if (!step) continue;
      const Comparison path{chain(step->speedup, so_far.speedup),
                            std::min(step->rounds, so_far.rounds),
                            std::hypot(step->error, so_far.error)};
      const auto [other, is_first] = reached.try_emplace(&entry, path);
      if (!is_first && path.error < other->second.error) other->second = path;
    }
  }
}

std::optional<Comparison> Speeds::of(const Entry& entry) const {
  const auto found = speeds_.find(&entry);
  return found == speeds_.end() ? std::nullopt : std::optional(found->second);
}

double Speeds::value_of(const Entry& entry) const {
  const auto speed = of(entry);
  return speed ? speed->speedup.value : 0;
}

}  // namespace ortune
