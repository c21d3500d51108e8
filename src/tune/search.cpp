// The search for the settings of one provider and recipe.

#include <algorithm>

#include "tune/buckets.h"
#include "tune/stages.h"
#include "tune/turns.h"

namespace ortune {
namespace {

GainSource source_of(SettingGroup group) {
  switch (group) {
    case SettingGroup::threads: return GainSource::threads;
    case SettingGroup::batching: return GainSource::batching;
    case SettingGroup::options: break;
  }
  return GainSource::options;
}

/// The leader's neighbours that have not been raced against it.
Entries neighbours(Field& field, Entry& leader, SettingGroup group) {
  const Tuning& tuning = field.tuning;
  Candidate candidate = leader.candidate;
  const bool derives_buckets =
      may_use_buckets(tuning, candidate) && !leader.candidate.settings.buckets.empty();
  Space space = space_for(tuning, candidate);
  space.keep_graph |= leader.assessed != nullptr;

  Entries entries;
  for (const Settings& settings : variants(space, group, leader.candidate.settings)) {
    candidate.settings = settings;
    // A larger batch is only worth timing in rounds that are long enough to fill it.
    const double filling = filling_work(tuning, settings);
    if (filling > filling_work(tuning, leader.candidate.settings) &&
        filling * leader.pace > longest_turn(tuning)) {
      continue;
    }
    Entry& entry = field.vary(leader, derives_buckets ? with_buckets(tuning, candidate) : settings,
                              source_of(group));
    if (entry.may_be_plan() && !entry.started) entries.push_back(&entry);
  }
  if (group == SettingGroup::options && !derives_buckets && may_use_buckets(tuning, candidate)) {
    Entry& fixed = field.vary(leader, with_buckets(tuning, leader.candidate), GainSource::batching);
    if (!fixed.started) entries.insert(entries.begin(), &fixed);
  }
  return entries;
}

}  // namespace

void search_settings(Field& field, Standing& standing, const Deadlines& time) {
  constexpr int kMostPasses = 3;
  constexpr double kShareOfContest = 0.3;
  // Returns whether there was anything to race, and time for it.
  const auto race = [&](SettingGroup group) {
    if (standing.leader->has_failed() || time.planned.left() <= 0) return false;
    const Entries entries = neighbours(field, *standing.leader, group);
    contest(field, standing, entries, {time.planned.slice(kShareOfContest), time.planned});
    return std::ranges::any_of(entries, &Entry::started);
  };
  field.tuning.cut_short |= time.planned.left() <= 0;
  // Settings interact, so a new leader's neighbours are tried in all groups again.
  for (int pass = 0; pass < kMostPasses; ++pass) {
    const Entry* before = standing.leader;
    race(SettingGroup::threads);
    for (const Entry* from = nullptr; from != standing.leader;) {
      from = standing.leader;
      if (!race(SettingGroup::batching)) break;
    }
    race(SettingGroup::options);
    if (standing.leader == before) play_off(field, standing, time.planned.slice(0.6));
    if (standing.leader == before) break;
  }
  play_off(field, standing, time.planned);
}

}  // namespace ortune
