#include "tune/search.h"

#include <algorithm>
#include <array>

#include "tune/standings.h"

namespace ortune {
namespace {

using Ids = std::vector<std::size_t>;

// Shares of the budget.
constexpr double kRacesEnd = 0.58;
constexpr double kFinalEnd = 0.97;
constexpr double kOpeningRound = 1.0 / 40;
constexpr double kRaceSlice = 1.0 / 200;
constexpr double kLongestRaceSlice = 1.0 / 50;

constexpr int kMostRaceRounds = 12;
constexpr int kPlannedFinalRounds = 6;
constexpr int kMostFinalRounds = 30;

class Search {
 public:
  Search(TrialRunner& runner, const SearchOptions& options)
      : options_(options), field_(runner, options.scale, options.budget) {}

  SearchResult run() {
    open();
    for (std::size_t i = 0; i < kStages.size() && !field_.stopped(); ++i) {
      const double left = (options_.budget * kRacesEnd) - field_.elapsed();
      // The first stage matters most, so on a short budget it gets all that there is.
      const double share = std::max(left / static_cast<double>(kStages.size() - i),
                                    std::min(left, 10 * options_.scale.start_seconds));
      run_stage(kStages[i], field_.elapsed() + share);
    }
    const int first_final_round = field_.stopped() ? field_.next_round() : run_final();
    const auto& stopped = field_.stopped();
    if (stopped && field_[anchor_].trial.verdict != Verdict::unfinished) throw Error(*stopped);
    return {
        .trials = standings(
            field_, {.anchor = anchor_, .chosen = best_, .first_final_round = first_final_round}),
        .chosen = best_,
        .skipped = skipped_,
        .interrupted = stopped && stopped->code() == ErrorCode::cancelled};
  }

 private:
  void open() {
    field_.enter("plain ONNX Runtime", options_.baseline, true);
    for (const Settings& settings : starting_points(options_.space)) {
      const bool first = anchor_ == Field::kBaseline;
      anchor_ = best_ = field_.enter(first ? "default" : describe(settings), settings, true);
      if (field_[anchor_].running || field_.stopped()) break;
    }
    if (field_[anchor_].trial.verdict == Verdict::over_limit) {
      throw Error(ErrorCode::over_limit, "no settings keep to the limit",
                  "with the smallest batch, " + field_[anchor_].trial.detail,
                  "raise the limit, or use a smaller model or a faster provider");
    }
    if (!field_[anchor_].running && !field_.stopped()) {
      throw Error(ErrorCode::runtime, "no settings pass the accuracy gate",
                  field_[anchor_].trial.detail,
                  "check any settings that you fixed, or raise `--max-relative-error`");
    }
    while (!against(Field::kBaseline, anchor_)) {
      if (const auto& stopped = field_.stopped()) throw Error(*stopped);
      if (!field_[Field::kBaseline].running || !field_[anchor_].running) break;
      const std::array pair{Field::kBaseline, anchor_};
      const double affordable = options_.budget * kOpeningRound / field_.pace(pair);
      field_.play_round(pair, std::min(race_units(), field_.round_units(affordable)));
    }
    if (!against(Field::kBaseline, anchor_)) {
      throw Error(ErrorCode::runtime, "the defaults could not be timed",
                  "their process kept failing", "try again; the machine may be short of memory");
    }
  }

  void run_stage(Stage stage, double deadline) {
    auto waiting = variants(options_.space, stage, field_[best_].trial.settings);
    if (stage == kStages[0] && options_.earlier) waiting.insert(waiting.begin(), *options_.earlier);
    for (auto next = waiting.begin(); next != waiting.end();) {
      Ids heat;
      for (; next != waiting.end() && heat.size() < options_.heat; ++next) {
        if (field_.has(*next)) continue;
        if (!has_time_for_another(heat, deadline)) {
          ++skipped_;
          continue;
        }
        const std::size_t id = field_.enter(describe(*next), *next);
        if (field_[id].running) heat.push_back(id);
      }
      race(heat, deadline);
    }
  }

  /// Whether one more challenger could be loaded and still get the rounds needed to win.
  [[nodiscard]] bool has_time_for_another(const Ids& heat, double deadline) const {
    const double round = field_[best_].unit_seconds * static_cast<double>(race_units()) *
                         static_cast<double>(with_leaders(heat).size() + 1);
    return !field_.stopped() &&
           field_.elapsed() + options_.scale.start_seconds + (3 * round) <= deadline;
  }

  void race(Ids heat, double deadline) {
    const std::size_t units = race_units();
    for (int round = 0; round < kMostRaceRounds && !heat.empty(); ++round) {
      const Ids ids = with_leaders(heat);
      // A race that has begun may borrow time for the three rounds that a verdict takes.
      if (!fits(ids, units, round < 3 ? options_.budget * kFinalEnd : deadline)) break;
      field_.play_round(ids, units);
      std::erase_if(heat, [&](std::size_t id) { return drop_if_beaten(id, ids); });
      if (round >= 4 && heat.size() == 1 && is_gain(against(best_, heat[0]))) break;
    }

    std::vector<const Times*> times(heat.size());
    std::ranges::transform(heat, times.begin(), [&](std::size_t id) { return &field_[id].times; });
    if (const auto winner = pick_winner(field_[best_].times, times)) {
      std::swap(best_, heat[*winner]);
    }
    for (const std::size_t id : heat) {
      if (id != anchor_) field_.retire(id);
    }
    fall_back_if_failed();
  }

  bool drop_if_beaten(std::size_t id, const Ids& rivals) {
    const bool beaten = std::ranges::any_of(rivals, [&](std::size_t rival) {
      const bool leads = rival == best_ || (field_[rival].running && is_gain(against(id, rival)));
      return rival != id && leads && is_hopeless(against(rival, id));
    });
    if (beaten) field_.retire(id);
    return field_[id].trial.verdict != Verdict::unfinished || beaten;
  }

  /// Returns the number of its first round.
  int run_final() {
    const double deadline = options_.budget * kFinalEnd;
    // A slow baseline can force slices too short to fill the streams, so then the winner has to
    // repeat its gain in rounds of its own.
    const bool apart = best_ != anchor_ && 2 * final_units(deadline) < race_units();
    if (apart) {
      const int first_round = field_.next_round();
      const double halfway = (field_.elapsed() + deadline) / 2;
      const Ids pair = with_leaders({});
      for (int round = 0; round < kPlannedFinalRounds && fits(pair, race_units(), halfway);
           ++round) {
        field_.play_round(pair, race_units());
      }
      confirm(first_round);
    }

    const int first_round = field_.next_round();
    const Ids ids = with_leaders({Field::kBaseline});
    const std::size_t units = final_units(deadline);
    for (int round = 0; round < kMostFinalRounds && fits(ids, units, deadline); ++round) {
      field_.play_round(ids, units);
      const auto claim = against(Field::kBaseline, best_, first_round);
      if (claim && claim->rounds >= 10 && claim->speedup.high < claim->speedup.value * 1.015) break;
    }
    fall_back_if_failed();
    if (!apart) confirm(first_round);
    return first_round;
  }

  /// Long slices sort and fill the streams as a real run does; past the whole workload they add
  /// nothing, and the time goes into more rounds.
  [[nodiscard]] std::size_t final_units(double deadline) const {
    const double round = (deadline - field_.elapsed()) / kPlannedFinalRounds;
    const double affordable = round / field_.pace(with_leaders({Field::kBaseline}));
    const auto useful = static_cast<double>(std::max(options_.scale.units, race_units()));
    return field_.round_units(std::min(useful, affordable));
  }

  void confirm(int first_round) {
    const auto again = against(anchor_, best_, first_round);
    if (again && again->rounds >= 3 && !is_gain(again)) best_ = anchor_;
  }

  /// A winner that crashes or hangs later on is no plan.
  void fall_back_if_failed() {
    if (field_[best_].trial.verdict != Verdict::unfinished) best_ = anchor_;
  }

  [[nodiscard]] Ids with_leaders(Ids ids) const {
    ids.push_back(anchor_);
    if (best_ != anchor_) ids.push_back(best_);
    return ids;
  }

  [[nodiscard]] bool fits(const Ids& ids, std::size_t units, double deadline) const {
    return !field_.stopped() &&
           field_.elapsed() + (field_.pace(ids) * static_cast<double>(units)) <= deadline;
  }

  [[nodiscard]] std::size_t race_units() const {
    const double seconds =
        std::max(std::clamp(options_.budget * kRaceSlice, 0.02, 1.0),
                 std::min(options_.scale.least_slice_seconds, options_.budget * kLongestRaceSlice));
    return field_.round_units(seconds / field_[anchor_].unit_seconds);
  }

  [[nodiscard]] std::optional<Comparison> against(std::size_t baseline, std::size_t candidate,
                                                  int first_round = 0) const {
    return compare(field_[baseline].times, field_[candidate].times, first_round);
  }

  const SearchOptions& options_;
  Field field_;
  std::size_t anchor_ = Field::kBaseline;  ///< The starting point; it runs in every round.
  std::size_t best_ = Field::kBaseline;
  int skipped_ = 0;
};

}  // namespace

double least_search_seconds(const Scale& scale) {
  const double round =
      static_cast<double>(scale.block) * (scale.baseline_seconds + scale.unit_seconds);
  return (3 * scale.start_seconds) + (4 * round);
}

SearchResult search(TrialRunner& runner, const SearchOptions& options) {
  return Search(runner, options).run();
}

}  // namespace ortune
