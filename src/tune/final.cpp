// The last rounds, and the last word on which plans there are.

#include <fmt/format.h>

#include <algorithm>

#include "tune/speeds.h"
#include "tune/stages.h"

namespace ortune {
namespace {

/// The nearest of the entry's ancestors that is still a sound plan of its kind; null if none is.
Entry* sound_ancestor(Entry* entry) {
  const Entry* assessed = entry == nullptr ? nullptr : entry->assessed;
  if (assessed != nullptr && !assessed->proof) return nullptr;
  while (entry != nullptr && entry->assessed == assessed && !entry->may_be_plan()) {
    entry = entry->parent;
  }
  return entry != nullptr && entry->assessed == assessed ? entry : nullptr;
}

/// The exact entry that looks fastest, which need not be the leader: that wins ties.
Entry* fastest_exact(Field& field, const Choices& choices) {
  if (choices.exact.leader == nullptr) return nullptr;
  const Speeds speeds(field, *choices.exact.leader);
  Entry* fastest = choices.exact.leader;
  for (Entry* entry : choices.exact.close) {
    if (entry->may_be_plan() && speeds.value_of(*entry) > speeds.value_of(*fastest)) fastest = entry;
  }
  return fastest;
}

bool is_precise(const std::optional<Comparison>& claim) {
  return claim && claim->rounds >= 10 && claim->speedup.high < claim->speedup.value * 1.015;
}

/// Whether the lossy entry is worth its loss, next to a stricter one.
bool beats_stricter(const Field& field, const Choices& choices, const Entry& lossy,
                    const Entry* stricter) {
  if (stricter == nullptr) return true;
  const auto speed = Speeds(field, *stricter).of(lossy);
  if (choices.earlier.contains(lossy.assessed)) return !speed || speed->speedup.value > 1;
  return is_gain(speed);
}

}  // namespace

void run_final(Field& field, Choices& choices, const Budget& deadline) {
  constexpr int kRoundsOfExact = 5;
  Entry* const plan = choices.best();
  if (plan == nullptr) return;
  Entry* const exact = fastest_exact(field, choices);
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
    const bool exact_is_open = exact != nullptr && exact != plan &&
                               (round < kRoundsOfExact || !is_gain(field.compare(*plan, *exact)));
    Entries entries = entries_of(exact_is_open, times_plain && round < kLeastRounds);
    if (round == kLeastRounds) choices.plain->instance.reset();
    if (entries.size() < 2 || field.cost(entries) > deadline.left()) break;
    if (!exact_is_open && is_precise(field.compare(*plan, *choices.careful, first))) break;
    field.play(entries);
  }
}

void drop_failed(const Field& field, Choices& choices) {
  Entry*& exact = choices.exact.leader;
  exact = sound_ancestor(exact);
  if (exact != nullptr && field.tuning.has_named_provider() && exact->candidate.is_on_cpu()) {
    exact = nullptr;
  }
  for (auto& [level, standing] : choices.lossy) standing.leader = sound_ancestor(standing.leader);
  std::erase_if(choices.lossy, [](const auto& each) { return each.second.leader == nullptr; });
}

void confirm(Field& field, Choices& choices) {
  drop_failed(field, choices);
  Entry*& exact = choices.exact.leader;
  Entry* const careful = choices.careful;
  if (!field.tuning.has_named_provider() && careful->may_be_plan() && careful->started &&
      (exact == nullptr || has_earned(field, *careful, *exact))) {
    exact = careful;
  }
  const Entry* stricter = fastest_exact(field, choices);
  for (auto level = choices.lossy.begin(); level != choices.lossy.end();) {
    if (beats_stricter(field, choices, *level->second.leader, stricter)) {
      stricter = (level++)->second.leader;
    } else {
      level = choices.lossy.erase(level);
    }
  }
}

void show_best(const Field& field, const Choices& choices) {
  const Entry* best = choices.best();
  const double speed = best == nullptr ? 0 : Speeds(field, *choices.careful).value_of(*best);
  if (speed == 0) return;
  field.tuning.budget.status().best =
      fmt::format("{:.2f}x ({})", speed, best->form.empty() ? best->trial.name : best->form);
}

}  // namespace ortune
