#include "tune/search.h"

#include <algorithm>
#include <cmath>

#include "tune/entries.h"

namespace ortune {
namespace {

// Shares of the search's budget.
constexpr double kGroupsEnd = 0.58;
constexpr double kFinalEnd = 0.97;
constexpr double kOpeningRound = 1.0 / 40;
constexpr double kUsualRound = 1.0 / 200;
constexpr double kLongestRound = 1.0 / 50;

constexpr int kMostGroupRounds = 12;
constexpr int kPlannedFinalRounds = 6;
constexpr int kMostFinalRounds = 30;

/// How many challengers there is memory for at once. A device's memory is scarce.
std::size_t most_challengers(const Tuning& tuning, const Candidate& candidate) {
  constexpr std::uint64_t kOverhead = std::uint64_t{150} << 20U;
  constexpr std::uint64_t kAlwaysLoaded = 3;  // Baseline, defaults and leader.
  if (candidate.provider().is_accelerator()) return 1;
  const std::uint64_t room =
      tuning.environment.memory / ((3 * tuning.task().model().info().bytes) + kOverhead);
  return std::clamp<std::uint64_t>(room, kAlwaysLoaded + 1, kAlwaysLoaded + 8) - kAlwaysLoaded;
}

/// The expected seconds for one item on each of them in turn.
double pace_of(const EntryList& entries) {
  double seconds = 0;
  for (const SearchEntry* entry : entries) seconds += entry->instance ? entry->item_seconds : 0;
  return seconds;
}

class Search {
 public:
  Search(Tuning& tuning, const SearchOptions& options, const Budget& budget)
      : options_(options),
        scale_(tuning.survey.scale),
        budget_(budget),
        most_challengers_(most_challengers(tuning, options.candidate)),
        entries_(tuning, options, budget),
        baseline_(&entries_.enter("plain ONNX Runtime", tuning.survey.baseline.settings, true)) {}

  SearchResult run() {
    open();
    for (std::size_t i = 0; i < kSettingGroups.size() && !entries_.stopped(); ++i) {
      const double left = budget_.share(kGroupsEnd).left();
      // The first group matters most, so on a short budget it gets all that there is.
      const double share = std::max(left / static_cast<double>(kSettingGroups.size() - i),
                                    std::min(left, 10 * scale_.start_seconds));
      search_group(kSettingGroups[i], budget_.next(share));
    }
    const int first_final_round = entries_.stopped() ? entries_.next_round() : run_final();
    const auto& stopped = entries_.stopped();
    if (stopped && anchor_->has_failed()) throw Error(*stopped);

    SearchResult result{.trials = entries_.rows(*anchor_, *best_, first_final_round),
                        .skipped = skipped_,
                        .interrupted = stopped && stopped->code() == ErrorCode::cancelled};
    result.chosen =
        std::ranges::find(result.trials, Verdict::chosen, &Trial::verdict) - result.trials.begin();
    return result;
  }

 private:
  /// Finds the starting point, and times it against the baseline.
  void open() {
    for (const Settings& settings : starting_points(options_.space)) {
      anchor_ = best_ =
          &entries_.enter(anchor_ == nullptr ? "default" : describe(settings), settings, true);
      if (anchor_->instance || entries_.stopped()) break;
    }
    if (anchor_->trial.verdict == Verdict::over_limit) {
      throw Error(ErrorCode::over_limit, "no settings keep to the limit",
                  "with the smallest batch, " + anchor_->trial.detail,
                  "raise the limit, or use a smaller model or a faster provider");
    }
    if (!anchor_->instance && !entries_.stopped()) {
      throw Error(ErrorCode::runtime, "no settings pass the accuracy gate", anchor_->trial.detail,
                  "check any settings that you fixed, or raise `--max-relative-error`");
    }
    while (!compare(*baseline_, *anchor_)) {
      if (const auto& stopped = entries_.stopped()) throw Error(*stopped);
      if (!baseline_->instance || !anchor_->instance) {
        throw Error(ErrorCode::runtime, "the defaults could not be timed",
                    "their process kept failing", "try again; the machine may be short of memory");
      }
      const EntryList pair{baseline_, anchor_};
      const double affordable = budget_.seconds() * kOpeningRound / pace_of(pair);
      entries_.play(pair, std::min(usual_items(), whole_round(affordable)));
    }
  }

  void search_group(SettingGroup group, const Budget& deadline) {
    auto waiting = variants(options_.space, group, best_->trial.settings);
    if (group == kSettingGroups[0] && options_.earlier) {
      waiting.insert(waiting.begin(), *options_.earlier);
    }
    for (auto next = waiting.begin(); next != waiting.end();) {
      EntryList challengers;
      for (; next != waiting.end() && challengers.size() < most_challengers_; ++next) {
        if (entries_.has(*next)) continue;
        if (!has_time_for_another(challengers, deadline)) {
          ++skipped_;
        } else if (SearchEntry& entry = entries_.enter(describe(*next), *next); entry.instance) {
          challengers.push_back(&entry);
        }
      }
      race(challengers, deadline);
    }
  }

  /// Whether one more challenger could be loaded and still get the rounds needed to win.
  [[nodiscard]] bool has_time_for_another(const EntryList& challengers,
                                          const Budget& deadline) const {
    const double round = best_->item_seconds * static_cast<double>(usual_items()) *
                         static_cast<double>(with_leaders(challengers).size() + 1);
    return !entries_.stopped() && scale_.start_seconds + (3 * round) <= deadline.left();
  }

  void race(EntryList challengers, const Budget& deadline) {
    const std::size_t items = usual_items();
    for (int round = 0; round < kMostGroupRounds && !challengers.empty(); ++round) {
      const EntryList all = with_leaders(challengers);
      // A race that has begun may borrow time for the three rounds that a verdict takes.
      if (!fits(all, items, round < 3 ? budget_.share(kFinalEnd) : deadline)) break;
      entries_.play(all, items);
      std::erase_if(challengers, [&](SearchEntry* entry) { return drop_if_beaten(*entry, all); });
      if (round >= 4 && challengers.size() == 1 && is_gain(compare(*best_, *challengers[0]))) break;
    }

    // Challengers come simplest first, so a later one must also beat an earlier one that won.
    SearchEntry* const incumbent = best_;
    for (SearchEntry* entry : challengers) {
      if (is_gain(compare(*incumbent, *entry)) && is_gain(compare(*best_, *entry))) best_ = entry;
    }
    challengers.push_back(incumbent);
    for (SearchEntry* entry : challengers) {
      if (entry != anchor_ && entry != best_) entry->instance.reset();
    }
    if (best_->has_failed()) best_ = anchor_;
  }

  bool drop_if_beaten(SearchEntry& entry, const EntryList& rivals) const {
    const bool beaten = std::ranges::any_of(rivals, [&](const SearchEntry* rival) {
      const bool leads = rival == best_ || (rival->instance && is_gain(compare(entry, *rival)));
      return rival != &entry && leads && is_hopeless(compare(*rival, entry));
    });
    if (beaten) entry.instance.reset();
    return entry.has_failed() || beaten;
  }

  /// Returns the number of its first round.
  int run_final() {
    const Budget deadline = budget_.share(kFinalEnd);
    // A slow baseline can force rounds too short to fill the streams. The winner then has to repeat
    // its gain in rounds without the baseline.
    const bool apart = best_ != anchor_ && 2 * final_items(deadline) < usual_items();
    if (apart) {
      const int first_round = entries_.next_round();
      const Budget halfway = deadline.next(deadline.left() / 2);
      const EntryList pair = with_leaders({});
      for (int round = 0; round < kPlannedFinalRounds && fits(pair, usual_items(), halfway);
           ++round) {
        entries_.play(pair, usual_items());
      }
      confirm(first_round);
    }

    const int first_round = entries_.next_round();
    const EntryList all = with_leaders({baseline_});
    const std::size_t items = final_items(deadline);
    for (int round = 0; round < kMostFinalRounds && fits(all, items, deadline); ++round) {
      entries_.play(all, items);
      const auto claim = compare(*baseline_, *best_, first_round);
      if (claim && claim->rounds >= 10 && claim->speedup.high < claim->speedup.value * 1.015) break;
    }
    if (best_->has_failed()) best_ = anchor_;
    if (!apart) confirm(first_round);
    return first_round;
  }

  void confirm(int first_round) {
    const auto again = compare(*anchor_, *best_, first_round);
    if (again && again->rounds >= 3 && !is_gain(again)) best_ = anchor_;
  }

  [[nodiscard]] EntryList with_leaders(EntryList entries) const {
    entries.push_back(anchor_);
    if (best_ != anchor_) entries.push_back(best_);
    return entries;
  }

  [[nodiscard]] bool fits(const EntryList& entries, std::size_t items,
                          const Budget& deadline) const {
    return !entries_.stopped() && pace_of(entries) * static_cast<double>(items) <= deadline.left();
  }

  /// About `wanted` items: whole blocks, or whole passes over the workload.
  [[nodiscard]] std::size_t whole_round(double wanted) const {
    const auto whole = [&](std::size_t step) {
      return step * static_cast<std::size_t>(
                        std::max(1.0, std::round(wanted / static_cast<double>(step))));
    };
    if (scale_.block > scale_.items) return whole(scale_.block);
    // Most of the workload is rounded up to all of it, which removes the sampling error.
    if (wanted >= 0.7 * static_cast<double>(scale_.items)) return whole(scale_.items);
    return std::min(whole(scale_.block), scale_.items);
  }

  [[nodiscard]] std::size_t usual_items() const {
    const double seconds =
        std::max(std::clamp(budget_.seconds() * kUsualRound, 0.02, 1.0),
                 std::min(scale_.least_round_seconds, budget_.seconds() * kLongestRound));
    return whole_round(seconds / anchor_->item_seconds);
  }

  /// Long rounds sort and fill the streams as a real run does. Past the whole workload they add
  /// nothing, so the time goes into more rounds.
  [[nodiscard]] std::size_t final_items(const Budget& deadline) const {
    const double affordable =
        deadline.left() / kPlannedFinalRounds / pace_of(with_leaders({baseline_}));
    const auto useful = static_cast<double>(std::max(scale_.items, usual_items()));
    return whole_round(std::min(useful, affordable));
  }

  const SearchOptions& options_;
  const Scale& scale_;
  const Budget& budget_;
  std::size_t most_challengers_;
  SearchEntries entries_;
  SearchEntry* baseline_;
  SearchEntry* anchor_ = nullptr;  ///< The starting point, which runs in every round.
  SearchEntry* best_ = nullptr;
  int skipped_ = 0;
};

}  // namespace

double least_search_seconds(const Scale& scale) {
  const double round =
      static_cast<double>(scale.block) * (scale.baseline_seconds + scale.item_seconds);
  return (3 * scale.start_seconds) + (4 * round);
}

SearchResult search(Tuning& tuning, const SearchOptions& options, const Budget& budget) {
  return Search(tuning, options, budget).run();
}

}  // namespace ortune
