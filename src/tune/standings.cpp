#include "tune/standings.h"

#include "measure/statistics.h"

namespace ortune {
namespace {

class Standings {
 public:
  Standings(const Field& field, const Outcome& outcome) : field_(field), outcome_(outcome) {}

  [[nodiscard]] Trial row(std::size_t id) const {
    Trial trial = field_[id].trial;
    trial.rounds = static_cast<int>(field_[id].times.size());
    const auto over_anchor = speed(id, outcome_.anchor);
    const bool failed = trial.verdict != Verdict::unfinished;
    if (over_anchor) {
      trial.items_per_second = anchor_rate() * over_anchor->value;
      trial.speedup = speed(id, Field::kBaseline);
    }
    if (id == outcome_.chosen) {
      trial.verdict = Verdict::chosen;
    } else if (id == Field::kBaseline) {
      if (!failed) trial.verdict = Verdict::baseline;
    } else if (const auto over_chosen = speed(id, outcome_.chosen); over_chosen && !failed) {
      // The speeds shown come from other rounds too, and the verdict must not contradict them.
      const double shown = over_anchor.value_or(Ratio{}).value /
                           speed(outcome_.chosen, outcome_.anchor).value_or(Ratio{}).value;
      if (shown < 1 && (over_chosen->high < 1 || over_chosen->value < kClearLoss)) {
        trial.verdict = Verdict::slower;
      } else if (trial.rounds > 2) {
        trial.verdict = Verdict::no_gain;
      }
    }
    return trial;
  }

 private:
  [[nodiscard]] int first_round(std::size_t a, std::size_t b) const {
    const auto final = compare(field_[a].times, field_[b].times, outcome_.first_final_round);
    return final && final->rounds >= 3 ? outcome_.first_final_round : 0;
  }

  [[nodiscard]] std::optional<Ratio> direct(std::size_t id, std::size_t other) const {
    if (id == other) return Ratio{};
    const auto result = compare(field_[other].times, field_[id].times, first_round(id, other));
    return result ? std::optional(result->speedup) : std::nullopt;
  }

  /// How many times as fast `id` is as `other`; by way of the anchor if they never met.
  [[nodiscard]] std::optional<Ratio> speed(std::size_t id, std::size_t other) const {
    if (const auto met = direct(id, other)) return met;
    const auto first = direct(id, outcome_.anchor);
    const auto second = direct(outcome_.anchor, other);
    return first && second ? std::optional(chain(*first, *second)) : std::nullopt;
  }

  [[nodiscard]] double anchor_rate() const {
    const int first = first_round(outcome_.anchor, Field::kBaseline);
    double items = 0;
    double total = 0;
    for (const auto& [round, seconds] : field_[outcome_.anchor].times) {
      if (round < first) continue;
      items += static_cast<double>(field_.items_in(round));
      total += seconds;
    }
    return items / total;
  }

  const Field& field_;
  const Outcome& outcome_;
};

}  // namespace

std::vector<Trial> standings(const Field& field, const Outcome& outcome) {
  const Standings table(field, outcome);
  std::vector<Trial> trials(field.size());
  for (std::size_t id = 0; id < trials.size(); ++id) trials[id] = table.row(id);
  return trials;
}

}  // namespace ortune
