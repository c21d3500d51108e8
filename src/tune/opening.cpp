// The first plan, and the yardsticks that all others are measured against.

#include <algorithm>

#include "plan/overrides.h"
#include "tune/stages.h"

namespace ortune {
namespace {

void enter_defaults(Field& field, Choices& choices) {
  Candidate candidate = field.tuning.survey.baseline;
  candidate.settings = starting_point(space_for(field.tuning, candidate));
  Entry& first = field.add("", candidate, nullptr, GainSource::threads);
  first.trial.name = "default";
  first.kept = true;
  // Twice, since a first crash only leaves it unloaded.
  if (!field.start(first, nullptr, true)) field.start(first, nullptr, true);
  Entry& entry = start_modestly(field, first, true);
  entry.kept = true;
  choices.defaults = &entry;
  if (entry.trial.verdict == Verdict::inaccurate) {
    throw Error(ErrorCode::runtime, "no settings pass the accuracy gate", entry.trial.detail,
                "check any settings that you fixed, or raise `--max-relative-error`");
  }
  if (!entry.started && entry.error) throw Error(*entry.error);
  if (!entry.has_failed() && !field.tuning.has_named_provider()) choices.exact.leader = &entry;
}

/// What someone who knows ONNX Runtime would set up. It ignores the settings that the user fixed,
/// except for those that limit plain ONNX Runtime too.
std::vector<Settings> careful_settings(const Tuning& tuning) {
  Space space = space_for(tuning, tuning.survey.baseline);
  space.fixed = {.threads = space.fixed.threads,
                 .optimization = space.fixed.optimization,
                 .assume_independent_rows = space.fixed.assume_independent_rows};
  const Settings usual = starting_point(space);
  std::vector<Settings> ways{with_streams(space, usual, usual.threads, 1)};
  if (tuning.options.goal == Goal::throughput && usual.threads > 1) {
    const int streams = usual.streams > 1 ? usual.streams : usual.threads;
    ways.push_back(with_streams(space, usual, usual.threads, streams));
    ways.back().lend_threads = false;
  }
  return ways;
}

void enter_careful(Field& field, Choices& choices) {
  const Tuning& tuning = field.tuning;
  const Overrides fixed = space_for(tuning, tuning.survey.baseline).fixed;
  for (const Settings& settings : careful_settings(tuning)) {
    Entry* entry = &field.vary(*choices.defaults, settings, GainSource::threads);
    if (entry->has_failed()) {  // It is over a limit, which a yardstick may be.
      entry = &field.add("", entry->candidate, nullptr, GainSource::threads);
      entry->trial.name = describe(settings);
    }
    entry->yardstick = entry->kept = true;
    if (!entry->started) {
      entry->only_timed = choices.exact.leader == nullptr || overridden(settings, fixed) != settings;
    }
    choices.careful_ways.push_back(entry);
  }
  choices.careful = choices.careful_ways.back();
}

Entries opening_entries(const Choices& choices) {
  Entries entries = choices.careful_ways;
  if (std::ranges::count(entries, choices.defaults) == 0) entries.push_back(choices.defaults);
  std::erase_if(entries, [](const Entry* entry) { return entry->has_failed(); });
  return entries;
}

/// Returns whether more rounds could not change the choice, or not by enough to matter.
bool pick_careful(const Field& field, Choices& choices) {
  Entry* first = choices.careful_ways.front();
  Entry* second = choices.careful_ways.back();
  if (first == second || first->has_failed() || second->has_failed()) {
    choices.careful = second->has_failed() ? first : second;
    return true;
  }
  const auto ratio = field.compare(*first, *second);
  choices.careful = ratio && ratio->speedup.value > 1 ? first : second;
  const Entry& other = choices.careful == first ? *second : *first;
  return is_hopeless(field.compare(other, *choices.careful));
}

}  // namespace

void open_race(Field& field, Choices& choices) {
  // Enough rounds to know the noise, if they are quick.
  constexpr int kMostRounds = 12;
  constexpr double kQuickSeconds = 4;
  const Tuning& tuning = field.tuning;
  choices.plain =
      &field.add("plain ONNX Runtime", tuning.survey.baseline, nullptr, GainSource::batching);
  choices.plain->yardstick = choices.plain->only_timed = true;
  enter_defaults(field, choices);
  enter_careful(field, choices);
  enter_earlier(field, choices);

  Entries entries = opening_entries(choices);
  // On a short budget, a faster plan matters more than the less likely of the yardsticks.
  const Budget time = tuning.budget.slice(0.3);
  if (entries.size() > 2 && field.cost(entries, kLeastRounds) > time.left()) {
    entries.erase(entries.begin());
    field.tuning.cut_short = true;
  }
  const Budget quick = time.next(std::min(kQuickSeconds, tuning.budget.seconds() / 15));
  for (int round = 0; round < kMostRounds && !entries.empty(); ++round) {
    if (field.cost(entries) > (round < kLeastRounds ? time : quick).left()) break;
    field.play(entries);
  }
  pick_careful(field, choices);
}

void settle_careful(Field& field, Choices& choices, const Deadlines& time) {
  const Entries& ways = choices.careful_ways;
  const int most = rounds_to_resolve(field.race().noise());
  while (!pick_careful(field, choices) && std::ssize(ways.front()->rounds) < most) {
    const Entries entries = opening_entries(choices);
    if (field.cost(entries) > time.planned.left()) break;
    field.play(entries);
  }
  if (choices.exact.leader != nullptr && choices.careful->may_be_plan() &&
      choices.careful->started) {
    contest(field, choices.exact, {choices.careful}, {time.planned.slice(0), time.last});
  }
  for (Entry* way : ways) {
    if (way == choices.careful || way == choices.defaults) continue;
    way->kept = false;
    way->instance.reset();
  }
}

}  // namespace ortune
