#include "tune/provider_race.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <deque>
#include <utility>

#include "graph/rewrites.h"
#include "measure/statistics.h"

namespace ortune {
namespace {

Ratio inverse(const Ratio& ratio) { return {1 / ratio.value, 1 / ratio.high, 1 / ratio.low}; }

std::string name_of(const Candidate& candidate) {
  std::string name =
      fmt::format("{} ({})", fmt::join(candidate.providers, " + "), candidate.runtime);
  if (candidate.rewrites.empty()) return name;
  return name +
         (candidate.rewrites.back().name == kKernelsRewrite ? ", fused, kernels" : ", fused");
}

bool is_looser_than_exact(const Gate& gate) {
  const double exact = Gate().max_relative_error;
  return gate.max_relative_error > exact ||
         std::ranges::any_of(gate.output_errors,
                             [&](const auto& each) { return each.second > exact; });
}

struct ProviderEntry : Entrant {
  [[nodiscard]] double speed() const { return over_cpu ? over_cpu->value : 0; }

  Candidate candidate;
  Trial trial;
  std::optional<Ratio> over_cpu;
};

class ProviderDuels {
 public:
  ProviderDuels(Tuning& tuning, const Budget& budget)
      : tuning_(tuning),
        budget_(budget),
        // For stacked items, a round of less than a batch would be unfair to a device.
        rules_{tuning.survey.work.batching() == Batching::items ? tuning.survey.scale.block : 1,
               budget.seconds(), budget.share(0.4), budget.share(0.6)} {}

  ProviderRace run() {
    ProviderRace result{.winner = tuning_.survey.baseline};
    const std::vector<Candidate>& rivals = tuning_.environment.rivals;
    // With random outputs, the gate cannot check another provider or graph.
    if ((tuning_.survey.random && !named_) ||
        (rivals.empty() && rewrites_for(result.winner).empty())) {
      return result;
    }
    try {
      leader_ = &add(result.winner);
      leader_->over_cpu = Ratio{};
      start(*leader_, true);
      for (const Candidate& rival : rivals) challenge(rival);
      for (std::size_t i = 1; i <= rivals.size(); ++i) try_options(&entries_[i]);
      try_rewrites();
    } catch (const Error& error) {
      if (error.code() != ErrorCode::cancelled || awaits_named()) throw;
      result.interrupted = true;
    }

    for (ProviderEntry& entry : entries_) {
      if (&entry == leader_) result.winning_row = result.trials.size();
      if (entry.over_cpu && leader_->over_cpu) {
        entry.trial.speedup = chain(*entry.over_cpu, inverse(*leader_->over_cpu));
      }
      entry.trial.rounds = static_cast<int>(entry.rounds.size());
      result.trials.push_back(entry.trial);
    }
    result.winner = leader_->candidate;
    result.item_seconds = leader_->item_seconds;
    return result;
  }

 private:
  /// The user has named a provider, which takes the lead from the CPU whatever its speed.
  [[nodiscard]] bool awaits_named() const { return named_ && leader_ == &entries_[0]; }

  [[nodiscard]] std::vector<Rewrite> rewrites_for(const Candidate& candidate) const {
    if (tuning_.survey.random) return {};
    return exact_rewrites(tuning_.inputs.parts, *candidate.provider().spec);
  }

  ProviderEntry& add(Candidate candidate) {
    candidate.settings = starting_points(space_for(tuning_, candidate)).front();
    ProviderEntry& entry = entries_.emplace_back();
    entry.trial = trial_of(name_of(candidate), candidate);
    entry.candidate = std::move(candidate);
    return entry;
  }

  /// Returns whether it passed the gate. The race cannot do without an `essential` one.
  bool start(ProviderEntry& entry, bool essential) {
    Started started =
        start_trial(tuning_, entry.candidate, {tuning_.survey.work, tuning_.survey.checked, true},
                    essential ? budget_ : rules_.deadline);
    const Judgement judgement = judge_exact(tuning_, started.answers);
    entry.trial.relative_error = judgement.relative_error;
    if (judgement.failure.empty() || &entry == &entries_[0]) {
      entry.instance = std::move(started.instance);
      return true;
    }
    if (essential) {
      throw Error(
          ErrorCode::provider, fmt::format("{} does not pass the accuracy gate", entry.trial.name),
          judgement.failure,
          "leave out the options that lower its precision, or raise `--max-relative-error`");
    }
    entry.trial.verdict = Verdict::inaccurate;
    entry.trial.detail = judgement.failure;
    return false;
  }

  /// Its speed over the leader's. A failure is recorded in its row.
  std::optional<Comparison> duel(ProviderEntry& entry, bool essential) try {
    if (!essential && rules_.hurry.left() <= 0) {
      entry.trial.detail = "there was no time left for it";
      return std::nullopt;
    }
    return start(entry, essential) ? race_.duel(*leader_, entry, rules_) : std::nullopt;
  } catch (const Error& error) {
    if (essential || error.code() == ErrorCode::cancelled) throw;
    record_failure(entry.trial, error);
    if (error.code() == ErrorCode::timeout && rules_.deadline.left() <= 0) {
      entry.trial.detail = "the budget ran out";
    }
    return std::nullopt;
  }

  ProviderEntry& challenge(const Candidate& candidate) {
    ProviderEntry& entry = add(candidate);
    const bool named = awaits_named();
    ProviderEntry* loser = &entry;
    if (const auto result = duel(entry, named)) {
      entry.over_cpu = chain(result->speedup, leader_->over_cpu.value_or(Ratio{}));
      if (named || is_gain(result)) std::swap(leader_, loser);
      const Ratio ratio = loser == &entry ? result->speedup : inverse(result->speedup);
      loser->trial.verdict =
          ratio.high < 1 || ratio.value < kClearLoss ? Verdict::slower : Verdict::no_gain;
      if (named && ratio.low > 1) {
        loser->trial.detail = "faster, but not the provider that was asked for";
      }
    }
    loser->instance.reset();
    return entry;
  }

  void try_options(const ProviderEntry* best) {
    // No option makes up for having under half of the leader's speed.
    if (best->speed() < leader_->speed() / 2) return;
    const bool lossy = !tuning_.survey.random && is_looser_than_exact(tuning_.options.gate);
    for (const OptionChange& change : option_changes(best->candidate, lossy)) {
      const ProviderEntry& entry = challenge(with_option(best->candidate, change));
      if (&entry == leader_ || (best != leader_ && entry.speed() > best->speed())) best = &entry;
    }
  }

  void try_rewrites() {
    Candidate fused = leader_->candidate;
    fused.rewrites = rewrites_for(fused);
    if (fused.rewrites.empty()) return;
    Candidate with_kernels = fused;
    std::ranges::copy(kernels_after(fused.rewrites, *fused.provider().spec),
                      std::back_inserter(with_kernels.rewrites));
    // The likelier winner goes first, in case there is time for only one.
    if (with_kernels != fused) challenge(with_kernels);
    challenge(fused);
  }

  Tuning& tuning_;
  const Budget& budget_;
  DuelRules rules_;
  bool named_ = !is_auto(tuning_.options.providers) && !tuning_.environment.rivals.empty();
  Race race_;
  std::deque<ProviderEntry> entries_;
  ProviderEntry* leader_ = nullptr;
};

}  // namespace

ProviderRace race_providers(Tuning& tuning, const Budget& budget) {
  return ProviderDuels(tuning, budget).run();
}

}  // namespace ortune
