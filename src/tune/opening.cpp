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
      entry->only_timed =
          choices.exact.leader == nullptr || overridden(settings, fixed) != settings;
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

/// Whether more rounds could not change the choice, or not by enough to matter.
bool is_careful_settled(Field& field, const Choices& choices) {
  return std::ranges::all_of(choices.careful_ways, [&](const Entry* way) {
    return way->has_failed() || field.believed(*way, *choices.careful).expected_excess(0) < 0.003;
  });
}

}  // namespace

void pick_careful(Field& field, Choices& choices) {
  Entry* first = choices.careful_ways.front();
  Entry* second = choices.careful_ways.back();
  const bool first_wins = second->has_failed() || (!first->has_failed() && !first->rounds.empty() &&
                                                   field.believed(*first, *second).mean > 0);
  choices.careful = first_wins ? first : second;
  for (Entry* way : choices.careful_ways) {
    way->kept = way == choices.careful || way == choices.defaults;
  }
}

void open_race(Field& field, Choices& choices) {
  // Enough rounds to know the noise, if they are quick.
  constexpr int kMostRounds = 12;
  constexpr double kQuickSeconds = 4;
  constexpr double kMuchNoise = 0.08;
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
    // The budget will depend on the noise, so much of it is worth measuring well.
    const bool wanted = round < kLeastRounds ||
                        (!tuning.options.budget && field.race().noise().deviation > kMuchNoise);
    if (field.cost(entries) > (wanted ? time : quick).left()) break;
    field.play(entries);
  }
  pick_careful(field, choices);
}

void settle_careful(Field& field, Choices& choices, const Budget& deadline) {
  const int most = rounds_to_resolve(field.race().noise());
  while (!is_careful_settled(field, choices) && std::ssize(choices.careful->rounds) < most) {
    const Entries entries = opening_entries(choices);
    if (field.cost(entries) > deadline.left()) break;
    field.play(entries);
    pick_careful(field, choices);
  }
  drop_failed(field, choices);
  if (choices.exact.leader != nullptr) elect(field, choices, choices.exact);
}

}  // namespace ortune
