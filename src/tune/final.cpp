// The last rounds, which give the claimed speed.

#include <algorithm>

#include "tune/stages.h"

namespace ortune {
namespace {

bool is_settled(const Belief& gain) { return gain.mean > 3 * gain.deviation; }

bool is_precise(const std::optional<Comparison>& claim) {
  return claim && claim->rounds >= 10 && claim->speedup.high < claim->speedup.value * 1.015;
}

}  // namespace

void run_final(Field& field, Choices& choices, const Budget& deadline) {
  constexpr int kRoundsOfExact = 5;
  Entry* const plan = choices.best();
  if (plan == nullptr) return;
  Entry* const exact = choices.exact.leader;
  const auto entries_of = [&](bool with_exact, bool with_plain) {
    Entries entries;
    for (Entry* entry : {plan, choices.careful, with_exact ? exact : nullptr,
                         with_plain ? choices.plain : nullptr}) {
      if (entry != nullptr && !entry->has_failed() && std::ranges::count(entries, entry) == 0) {
        entries.push_back(entry);
      }
    }
    return entries;
  };
  // Plain ONNX Runtime is slow, and only a side remark needs its speed.
  const bool times_plain = field.cost(entries_of(true, true), kLeastRounds) <= deadline.left();
  field.tuning.cut_short |= !times_plain;

  const int first = choices.first_final_round.emplace(field.race().next_round());
  for (int round = 0; !plan->has_failed(); ++round) {
    const bool exact_is_open =
        exact != nullptr && plan->assessed != nullptr &&
        (round < kRoundsOfExact || !is_settled(field.believed(*plan, *exact)));
    const Entries entries = entries_of(exact_is_open, times_plain && round < kLeastRounds);
    if (round == kLeastRounds) choices.plain->instance.reset();
    if (entries.size() < 2 || field.cost(entries) > deadline.left()) break;
    if (!exact_is_open && is_precise(field.compare(*plan, *choices.careful, first))) break;
    field.play(entries);
  }
}

}  // namespace ortune
