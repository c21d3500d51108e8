// The search for settings. Each heat goes to the candidates that are expected to improve the plans
// most for the time that they take, so no loser is dropped for good.

#include <algorithm>
#include <cmath>
#include <set>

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

void add_neighbours(Field& field, Entry& base, SettingGroup group) {
  const Tuning& tuning = field.tuning;
  Candidate candidate = base.candidate;
  const bool may_fix_shapes = may_use_buckets(tuning, candidate);
  const bool derives_buckets = may_fix_shapes && !candidate.settings.buckets.empty();
  Space space = space_for(tuning, candidate);
  space.keep_graph |= base.assessed != nullptr;

  for (const Settings& settings : variants(space, group, base.candidate.settings)) {
    candidate.settings = settings;
    // A larger batch is only worth timing in rounds that are long enough to fill it.
    const double filling = filling_work(tuning, settings);
    if (filling > filling_work(tuning, base.candidate.settings) &&
        filling * base.pace > 2 * longest_turn(tuning)) {
      continue;
    }
    field.vary(base, derives_buckets ? with_buckets(tuning, candidate) : settings,
               source_of(group));
  }
  if (group == SettingGroup::options && may_fix_shapes && !derives_buckets) {
    field.vary(base, with_buckets(tuning, base.candidate), GainSource::batching);
  }
}

bool share_providers(const Entry& first, const Entry& second) {
  const Candidate& a = first.candidate;
  const Candidate& b = second.candidate;
  return a.runtime == b.runtime && a.providers == b.providers &&
         a.module_providers == b.module_providers;
}

/// A challenger that is worth a heat.
struct Chance {
  Entry* entry = nullptr;
  Entry* rival = nullptr;
  double gain = 0;  ///< What it is expected to add to the logarithm of the plan's speed.
  double gain_a_second = 0;
};

class SettingsSearch {
 public:
  SettingsSearch(Field& field, Choices& choices, const Budget& deadline)
      : field_(field), choices_(choices), deadline_(deadline) {}

  void run() {
    constexpr double kWorthMoreTime = 0.01;
    while (true) {
      drop_failed(field_, choices_);
      standings_ = choices_.standings();
      if (standings_.empty()) return;
      for (Standing* standing : standings_) elect(field_, choices_, *standing);
      show_best(field_, choices_);
      for (Standing* standing : standings_) widen(*standing->leader);

      std::vector<Chance> chances = list_chances();
      const bool promising = std::ranges::any_of(
          chances, [](const Chance& each) { return each.gain > kWorthMoreTime; });
      const Entries heat = fill_heat(std::move(chances));
      if (heat.empty()) {
        field_.tuning.cut_short |= promising;
        return;
      }
      play(heat);
    }
  }

 private:
  /// Enters what lies near the leader.
  void widen(Entry& leader) {
    // The best batch size depends on the number of streams, so each layout gets its own search.
    std::map<std::pair<int, int>, Entry*> best_of_layout;
    std::map<std::string, Entry*> forms;
    for (Entry* entry : peers_of(field_, leader)) {
      if (entry->rounds.empty() || !share_providers(*entry, leader)) continue;
      forms.try_emplace(entry->form, entry);
      if (entry->form != leader.form) continue;
      const Settings& settings = entry->candidate.settings;
      Entry*& best = best_of_layout[{settings.threads, settings.streams}];
      if (best == nullptr || field_.believed(*entry, *best).mean > 0) best = entry;
    }
    if (widened_.insert(&leader).second) {
      for (const SettingGroup group : kSettingGroups) add_neighbours(field_, leader, group);
      for (const auto& [form, entry] : forms) add_other_form(leader, *entry);
      share_settings(leader);
    }
    for (const auto& [layout, entry] : best_of_layout) {
      if (resized_.insert(entry).second) add_neighbours(field_, *entry, SettingGroup::batching);
    }
  }

  /// The leader's settings, with the rewrites of `other`.
  void add_other_form(Entry& leader, const Entry& other) {
    Candidate candidate = other.candidate;
    candidate.settings = leader.candidate.settings;
    if (leader.assessed != nullptr || field_.find(candidate) != nullptr ||
        candidate.settings.optimization != other.candidate.settings.optimization) {
      return;
    }
    field_.add(other.form, candidate, &leader, GainSource::fusion).name_by_settings();
  }

  /// What suits one accuracy level is a good guess for the others.
  void share_settings(const Entry& leader) {
    const Settings& settings = leader.candidate.settings;
    for (Standing* standing : standings_) {
      Entry& other = *standing->leader;
      const Settings& own = other.candidate.settings;
      if (share_providers(other, leader) && field_.tuning.survey.variance.empty() &&
          own.optimization == settings.optimization) {
        field_.vary(other, settings,
                    own.streams == settings.streams ? GainSource::batching : GainSource::threads);
      }
    }
  }

  /// The best first.
  std::vector<Chance> list_chances() {
    constexpr double kLeastChance = 0.0003;
    constexpr double kDoubt = 1.3;  // Real noise has longer tails than the beliefs assume.
    constexpr double kRoundsAhead = 30;
    const double error = field_.race().noise().likely() / std::sqrt(kRoundsAhead);
    constexpr double kWeightOfStricter = 0.25;  // Commands use the fastest plan.
    Entry* top = standings_[0]->leader;
    for (const Standing* standing : standings_) {
      if (field_.believed(*standing->leader, *top).mean > 0) top = standing->leader;
    }
    const auto chance = [&](Entry* entry, Entry* rival, double weight) {
      const double margin = handicap_of(choices_, *entry) - handicap_of(choices_, *rival);
      Belief belief = field_.believed(*entry, *rival);
      belief.deviation *= kDoubt;
      // One that looks better but cannot be elected yet is worth all that it promises.
      const double gain =
          std::ssize(entry->rounds) < kLeastRounds
              ? std::max(belief.mean - margin, 0.0) + belief.worth_of_measuring(margin, error)
              : belief.worth_of_measuring(margin, error);
      return Chance{entry, rival, entry == rival ? 0 : weight * gain};
    };
    std::vector<Chance> chances;
    for (const Standing* standing : standings_) {
      for (Entry* entry : peers_of(field_, *standing->leader)) {
        Chance best = std::ranges::max(
            {chance(entry, top, 1), chance(entry, standing->leader, kWeightOfStricter)}, {},
            &Chance::gain);
        if (best.gain < kLeastChance) continue;
        best.gain_a_second = best.gain / field_.cost({best.rival, entry}, 2 * kLeastRounds);
        chances.push_back(best);
      }
    }
    std::ranges::stable_sort(chances, std::greater{}, &Chance::gain_a_second);
    return chances;
  }

  /// A rival and a few of its challengers, who share the cost of its turns.
  [[nodiscard]] Entries fill_heat(std::vector<Chance> chances) const {
    constexpr std::size_t kMostInHeat = 4;
    // A newcomer has to run enough rounds to become the plan.
    std::erase_if(chances, [&](const Chance& each) {
      const int owed = kLeastRounds - static_cast<int>(each.entry->rounds.size());
      return field_.cost({each.rival, each.entry}, std::max(1, owed)) > deadline_.left();
    });
    if (chances.empty()) return {};
    const Chance& first = chances[0];
    Entries heat{first.rival, first.entry};
    const std::size_t room =
        std::min({kMostInHeat, field_.room_for(*first.rival), field_.room_for(*first.entry)});
    for (const Chance& each : std::span(chances).subspan(1)) {
      if (heat.size() == room || each.gain_a_second < first.gain_a_second / 2) break;
      if (each.rival != first.rival || field_.room_for(*each.entry) <= heat.size()) continue;
      heat.push_back(each.entry);
      if (field_.cost(heat, kLeastRounds) > deadline_.left()) heat.pop_back();
    }
    return heat;
  }

  void play(Entries heat) {
    const Entry* rival = heat[0];
    // The more is known, the less one more round can change.
    const std::size_t most = 2 + (heat[1]->rounds.size() / 8 * 2);
    for (std::size_t round = 0; round < most && heat.size() > 1; ++round) {
      if (rival->has_failed() || field_.cost(heat) > deadline_.left()) return;
      field_.play(heat);
      std::erase_if(heat, [&](const Entry* entry) {
        return entry != rival &&
               (entry->has_failed() || is_hopeless(field_.compare(*entry, *rival)));
      });
    }
  }

  Field& field_;
  Choices& choices_;
  const Budget& deadline_;
  std::vector<Standing*> standings_;
  std::set<const Entry*> widened_;
  std::set<const Entry*> resized_;
};

}  // namespace

void search_settings(Field& field, Choices& choices, const Budget& deadline) {
  SettingsSearch(field, choices, deadline).run();
}

}  // namespace ortune
