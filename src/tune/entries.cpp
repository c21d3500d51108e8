#include "tune/entries.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "measure/statistics.h"

namespace ortune {
namespace {

/// Compares entrants on the final rounds if both played enough of those, and else on all rounds.
struct Speeds {
  [[nodiscard]] int first_round(const Entrant& a, const Entrant& b) const {
    const auto final = compare(a, b, first_final_round);
    return final && final->rounds >= 3 ? first_final_round : 0;
  }

  [[nodiscard]] std::optional<Ratio> direct(const Entrant& of, const Entrant& over) const {
    if (&of == &over) return Ratio{};
    const auto result = compare(over, of, first_round(of, over));
    return result ? std::optional(result->speedup) : std::nullopt;
  }

  /// Two that never met are compared by way of the anchor.
  std::optional<Ratio> operator()(const Entrant& of, const Entrant& over) const {
    if (const auto met = direct(of, over)) return met;
    const auto first = direct(of, anchor);
    const auto second = direct(anchor, over);
    return first && second ? std::optional(chain(*first, *second)) : std::nullopt;
  }

  const Entrant& anchor;
  int first_final_round;
};

}  // namespace

SearchEntry& SearchEntries::enter(std::string name, const Settings& settings, bool essential) {
  const Scale& scale = tuning_.survey.scale;
  SearchEntry& entry = entries_.emplace_back();
  entry.candidate = is_baseline(entry) ? tuning_.survey.baseline : options_.candidate;
  entry.candidate.settings = settings;
  entry.candidate.keep_graph = true;
  entry.trial = trial_of(std::move(name), entry.candidate);
  entry.item_seconds = is_baseline(entry) ? scale.baseline_seconds : scale.item_seconds;
  entry.essential = essential;
  if (!stopped_) start(entry);
  return entry;
}

void SearchEntries::start(SearchEntry& entry) try {
  const Survey& survey = tuning_.survey;
  const auto deadline = [&] {
    return budget_.next(std::min(2 + (5 * survey.scale.start_seconds), budget_.left()));
  };
  Start how{survey.work, survey.checked};
  if (is_baseline(entry)) {
    // It would pad every checked text to the longest, and it cannot become the plan anyway.
    how.checked = first_few(how.checked, how.work.batching() == Batching::steps ? 1 : kPaddedTexts);
    how.work.call_size = survey.baseline_batch;
  }

  Started started = start_trial(tuning_, entry.candidate, std::move(how), deadline());
  const Judgement judgement =
      is_baseline(entry) ? judge_exact(tuning_, started.answers) : judge_answers(started.answers);
  Trial& trial = entry.trial;
  trial.relative_error = judgement.relative_error;
  trial.detail = judgement.failure;
  if (!is_baseline(entry) && !trial.detail.empty()) {
    trial.verdict = Verdict::inaccurate;
  } else if (!is_baseline(entry) && options_.check_limits) {
    trial.detail = over_limits(tuning_, *started.instance, deadline());
    if (!trial.detail.empty()) trial.verdict = Verdict::over_limit;
  }
  if (!entry.has_failed()) entry.instance = std::move(started.instance);
} catch (const Error& error) {
  fail(entry, error);
}

Judgement SearchEntries::judge_answers(const Answers& answers) {
  if (!options_.lossy) return judge_exact(tuning_, answers);
  if (first_answers_.empty()) first_answers_ = answers.batched;
  Judgement judgement = judge_outputs(first_answers_, answers.batched);
  if (!judgement.failure.empty()) return judgement;
  const double cosine = invariance({.batched = answers.batched, .alone = first_answers_});
  if (cosine < tuning_.options.gate.min_invariance) {
    judgement.failure =
        fmt::format("its answers agree only to cosine {:.4f} with those that were checked", cosine);
  }
  return judgement;
}

void SearchEntries::fail(SearchEntry& entry, const Error& error) {
  constexpr int kMostRestarts = 2;
  entry.instance.reset();
  const bool late = error.code() == ErrorCode::timeout;
  if (error.code() == ErrorCode::cancelled || (late && budget_.left() < 1e-6)) {
    stopped_ = error;
    return;
  }
  record_failure(entry.trial, error);
  if (late) entry.trial.verdict = Verdict::hung;
  if (!entry.essential) return;

  if ((late || error.code() == ErrorCode::crashed) && ++restarts_ <= kMostRestarts) {
    entries_.emplace_back().trial = entry.trial;  // The failure stays as a row of its own.
    entry.trial.verdict = Verdict::unfinished;
    entry.trial.detail.clear();
    start(entry);
  } else if (!stopped_ && (!is_baseline(entry) || entry.rounds.size() < 2)) {
    stopped_ = error;  // The search can only do without a baseline that has been timed twice.
  }
}

void SearchEntries::play(const EntryList& entries, std::size_t items) {
  if (stopped_) return;
  const auto timeout = [&](const Entrant& entrant) {
    // A round may hold nothing but the slowest kind of item, and that is no hang.
    const double worst =
        std::max(10 * entrant.item_seconds, 2 * tuning_.survey.scale.slowest_seconds);
    return std::min(1.5 + (worst * static_cast<double>(items)), budget_.timeout());
  };
  race_.play({entries.begin(), entries.end()}, {.items = items}, timeout,
             [&](const Entrant& entrant, const Error& error) {
               fail(**std::ranges::find(entries, &entrant), error);
               return !stopped_;
             });
}

bool SearchEntries::has(const Settings& settings) const {
  return std::ranges::any_of(
      entries_, [&](const SearchEntry& entry) { return entry.trial.settings == settings; });
}

std::vector<Trial> SearchEntries::rows(const SearchEntry& anchor, const SearchEntry& chosen,
                                       int first_final_round) const {
  const Speeds speed{anchor, first_final_round};
  Round total;
  for (auto it = anchor.rounds.lower_bound(speed.first_round(anchor, entries_[0]));
       it != anchor.rounds.end(); ++it) {
    total.items += it->second.items;
    total.seconds += it->second.seconds;
  }

  std::vector<Trial> trials;
  for (const SearchEntry& entry : entries_) {
    Trial& trial = trials.emplace_back(entry.trial);
    trial.rounds = static_cast<int>(entry.rounds.size());
    const auto over_anchor = speed(entry, anchor);
    if (over_anchor) {
      trial.items_per_second =
          static_cast<double>(total.items) / total.seconds * over_anchor->value;
      trial.speedup = speed(entry, entries_[0]);
    }
    if (&entry == &chosen) {
      trial.verdict = Verdict::chosen;
    } else if (is_baseline(entry)) {
      if (!entry.has_failed()) trial.verdict = Verdict::baseline;
    } else if (const auto over_chosen = speed(entry, chosen); over_chosen && !entry.has_failed()) {
      // The speeds shown come from other rounds too, and the verdict must not contradict them.
      const double shown =
          over_anchor.value_or(Ratio{}).value / speed(chosen, anchor).value_or(Ratio{}).value;
      if (shown < 1 && (over_chosen->high < 1 || over_chosen->value < kClearLoss)) {
        trial.verdict = Verdict::slower;
      } else if (trial.rounds > 2) {
        trial.verdict = Verdict::no_gain;
      }
    }
  }
  return trials;
}

}  // namespace ortune
