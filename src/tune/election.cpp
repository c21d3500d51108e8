// Which entry leads each accuracy level, and which levels get a plan.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "tune/stages.h"

namespace ortune {
namespace {

/// The nearest of the entry's ancestors that is still a sound plan of its kind; null if none is.
Entry* sound_ancestor(Entry* entry) {
  const Entry* assessed = entry == nullptr ? nullptr : entry->assessed;
  if (assessed != nullptr && !assessed->proof) return nullptr;
  while (entry != nullptr && entry->assessed == assessed &&
         (!entry->may_be_plan() || (!entry->started && !entry->earlier))) {
    entry = entry->parent;
  }
  return entry != nullptr && entry->assessed == assessed ? entry : nullptr;
}

/// Whether the lossy entry is worth its loss. It has to be plainly faster than the stricter plan,
/// and must not look slower than any candidate for that plan.
bool beats_stricter(Field& field, const Entry& lossy, const Entry* stricter) {
  constexpr double kNineInTen = 1.28;
  if (stricter == nullptr) return true;
  const bool unraced = lossy.rounds.empty() || stricter->rounds.empty();
  const Belief gain = field.believed(lossy, *stricter);
  if (lossy.assessed->earlier) return unraced || gain.mean > 0;
  return !unraced && gain.mean >= std::max(std::log(kLeastGain), kNineInTen * gain.deviation) &&
         std::ranges::none_of(peers_of(field, *stricter), [&](const Entry* other) {
           return std::ssize(other->rounds) >= kLeastRounds &&
                  field.believed(lossy, *other).mean < 0;
         });
}

}  // namespace

Entries peers_of(Field& field, const Entry& leader) {
  const bool named = field.tuning.has_named_provider();
  Entries peers;
  for (Entry& entry : field.entries()) {
    if (entry.may_be_plan() && entry.assessed == leader.assessed &&
        (!named || entry.candidate.provider().spec == leader.candidate.provider().spec) &&
        (!named || entry.candidate.runtime == leader.candidate.runtime)) {
      peers.push_back(&entry);
    }
  }
  return peers;
}

double handicap_of(const Choices& choices, const Entry& entry) {
  constexpr double kOfChange = 0.012;
  constexpr double kOfDoubling = 0.004;
  constexpr double kOfHoarding = 0.02;
  if (entry.earlier) return -kOfChange;
  const Settings& usual = choices.defaults->candidate.settings;
  const Settings& own = entry.candidate.settings;
  const std::array changes = {own.threads != usual.threads || own.streams != usual.streams,
                              own.spinning != usual.spinning,
                              own.arena != usual.arena,
                              own.memory_pattern != usual.memory_pattern,
                              own.optimization != usual.optimization,
                              !own.buckets.empty(),
                              !entry.candidate.rewrites.empty(),
                              !entry.on_cpu,
                              entry.assessed != nullptr};
  // The further a batch size is from the default, the less likely it suits other inputs.
  const auto size_of_batch = [](const Settings& of) {
    return std::max({1, of.batch_tokens, of.batch}) * static_cast<double>(of.streams);
  };
  const double doublings = entry.on_cpu ? std::log2(size_of_batch(own) / size_of_batch(usual)) : 0;
  // Without lending, a lone batch is much slower, and no round shows that.
  const bool hoards = own.streams > 1 && !own.lend_threads;
  return (kOfChange * static_cast<double>(std::ranges::count(changes, true))) +
         (kOfDoubling * std::abs(doublings)) + (hoards ? kOfHoarding : 0);
}

void elect(Field& field, const Choices& choices, Standing& standing) {
  Entry* const before = standing.leader;
  const bool defends = before->earlier;
  if (defends && before->rounds.empty()) return;
  double best_merit = -handicap_of(choices, *before);
  for (Entry* entry : peers_of(field, *before)) {
    if (std::ssize(entry->rounds) < kLeastRounds) continue;
    const Belief gain = field.believed(*entry, *before);
    const double merit = gain.mean - handicap_of(choices, *entry);
    if (merit <= best_merit || (defends && gain.mean < 2 * gain.deviation)) continue;
    best_merit = merit;
    standing.leader = entry;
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
  if (!field.tuning.has_named_provider() && careful->may_be_plan() &&
      std::ssize(careful->rounds) >= (exact == nullptr ? 1 : kLeastRounds) &&
      (exact == nullptr || (!exact->rounds.empty() &&
                            field.believed(*careful, *exact).mean > std::log(kProcessBias)))) {
    exact = careful;
  }
  const Entry* stricter = exact;
  for (auto level = choices.lossy.begin(); level != choices.lossy.end();) {
    if (beats_stricter(field, *level->second.leader, stricter)) {
      stricter = (level++)->second.leader;
    } else {
      level = choices.lossy.erase(level);
    }
  }
}

void show_best(Field& field, const Choices& choices) {
  const Entry* best = choices.best();
  if (best == nullptr || best->rounds.empty() || choices.careful->rounds.empty()) return;
  field.tuning.budget.status().best =
      fmt::format("{:.2f}x ({})", std::exp(field.believed(*best, *choices.careful).mean),
                  best->form.empty() ? best->trial.name : best->form);
}

}  // namespace ortune
