#include "tune/provider_race.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "measure/statistics.h"
#include "tune/duel.h"
#include "tune/precision/offers.h"

namespace ortune {
namespace {

/// The share of the budget that goes to this race.
constexpr double kShare = 0.4;
constexpr double kLongestShare = 0.6;

/// Options do not make up for more than this.
constexpr double kWorthVarying = 0.5;

struct Runner {
  Contender contender;
  Trial trial;
  std::optional<Ratio> over_reference;
};

class Race {
 public:
  Race(TrialRunner& runner, const ProviderRaceOptions& options)
      : runner_(runner),
        options_(options),
        duels_(runner, options.scale.units, 1, options.budget) {}

  ProviderRace run() && {
    ProviderRace result;
    try {
      start(options_.reference, true);
      rows_[0].over_reference = Ratio{};
      std::vector<std::size_t> bases;
      bases.reserve(options_.contenders.size());
      for (const Contender& contender : options_.contenders) bases.push_back(challenge(contender));
      for (const std::size_t base : bases) vary(base);
      rewrite();
    } catch (const Error& error) {
      if (error.code() != ErrorCode::cancelled || (options_.named && leader_ == 0)) throw;
      result.interrupted = true;
    }
    runner_.stop(leader_);
    const Runner& winner = rows_[leader_];
    for (Runner& row : rows_) {
      if (row.over_reference && winner.over_reference) {
        row.trial.speedup = chain(*row.over_reference, inverse(*winner.over_reference));
      }
      result.trials.push_back(row.trial);
    }
    result.winner = winner.contender;
    result.winning_row = leader_;
    result.unit_seconds = duels_.unit_seconds(leader_);
    return result;
  }

 private:
  static Ratio inverse(const Ratio& ratio) {
    return {1 / ratio.value, 1 / ratio.high, 1 / ratio.low};
  }

  [[nodiscard]] double left() const { return (options_.budget * kShare) - runner_.elapsed(); }
  [[nodiscard]] double patience() const {
    return std::max(0.0, (options_.budget * kLongestShare) - runner_.elapsed());
  }

  /// Returns whether it is loaded and passed the gate. The race cannot do without an `essential`
  /// one.
  bool start(const Contender& contender, bool essential) {
    const std::size_t id = rows_.size();
    const Settings settings = options_.aim(contender);
    rows_.push_back({contender,
                     {.name = contender.name(),
                      .settings = settings,
                      .runtime = contender.runtime,
                      .providers = texts_of(contender.providers),
                      .rewrites = describe(Recipe{contender.rewrites})}});
    if (!essential && left() <= 0) {
      rows_[id].trial.detail = "there was no time left for it";
      return false;
    }
    return attempt(id, essential, [&] {
      const Judgement judgement = runner_.start(
          id, settings, false, essential ? options_.budget - runner_.elapsed() : patience());
      rows_[id].trial.relative_error = judgement.relative_error;
      if (judgement.failure.empty() || id == 0) return true;
      if (essential) {
        throw Error(
            ErrorCode::provider,
            fmt::format("{} does not pass the accuracy gate", contender.name()), judgement.failure,
            "leave out the options that lower its precision, or raise `--max-relative-error`");
      }
      rows_[id].trial.verdict = Verdict::inaccurate;
      rows_[id].trial.detail = judgement.failure;
      return false;
    });
  }

  template <class Step>
  bool attempt(std::size_t id, bool essential, Step step) {
    try {
      if (step()) return true;
    } catch (const Error& error) {
      if (essential || error.code() == ErrorCode::cancelled) {
        runner_.stop(id);
        throw;
      }
      Trial& trial = rows_[id].trial;
      const bool late = error.code() == ErrorCode::timeout;
      trial.detail = late && patience() <= 0 ? "the budget ran out" : error.cause();
      if (!late) {
        trial.verdict = error.code() == ErrorCode::crashed ? Verdict::crashed : Verdict::failed;
      }
    }
    runner_.stop(id);
    return false;
  }

  /// The challenger's speed over the leader's.
  std::optional<Comparison> duel(std::size_t id) {
    const auto result =
        duels_.run(leader_, id, options_.budget * kShare, options_.budget * kLongestShare);
    rows_[id].trial.rounds = result ? static_cast<int>(result->rounds) : 0;
    rows_[leader_].trial.rounds += rows_[id].trial.rounds;
    return result;
  }

  std::size_t challenge(const Contender& contender) {
    const std::size_t id = rows_.size();
    const bool chosen = options_.named && leader_ == 0;
    std::optional<Comparison> result;
    if (!start(contender, chosen) ||
        !attempt(id, chosen, [&] { return (result = duel(id)).has_value(); }) || !result) {
      return id;
    }
    rows_[id].over_reference =
        chain(result->speedup, rows_[leader_].over_reference.value_or(Ratio{}));
    const bool wins = chosen || is_gain(result);
    const std::size_t loser = wins ? std::exchange(leader_, id) : id;
    const Ratio ratio = wins ? inverse(result->speedup) : result->speedup;
    rows_[loser].trial.verdict =
        ratio.high < 1 || ratio.value < kClearLoss ? Verdict::slower : Verdict::no_gain;
    if (chosen && ratio.low > 1) {
      rows_[loser].trial.detail = "faster, but not the provider that was asked for";
    }
    runner_.stop(loser);
    return id;
  }

  [[nodiscard]] double speed(std::size_t id) const {
    return rows_[id].over_reference.value_or(Ratio{0, 0, 0}).value;
  }

  void vary(std::size_t best) {
    if (speed(best) < kWorthVarying * speed(leader_)) return;
    for (const auto& [key, value] : option_changes(rows_[best].contender, options_.lossy)) {
      Contender variant = rows_[best].contender;
      variant.providers[0].set(key, value);
      const std::size_t id = challenge(variant);
      if (id == leader_ || (best != leader_ && speed(id) > speed(best))) best = id;
    }
  }

  void rewrite() {
    Contender rewritten = rows_[leader_].contender;
    if (options_.rewrites) rewritten.rewrites = options_.rewrites(*rewritten.providers[0].spec);
    if (rewritten.rewrites.empty()) return;
    // The likelier winner goes first, in case there is time for only one.
    Contender fused = rewritten;
    std::ranges::copy(kernels_after(rewritten.rewrites, *rewritten.providers[0].spec),
                      std::back_inserter(fused.rewrites));
    if (fused.rewrites != rewritten.rewrites) challenge(fused);
    challenge(rewritten);
  }

  TrialRunner& runner_;
  const ProviderRaceOptions& options_;
  std::vector<Runner> rows_;
  std::size_t leader_ = 0;
  Duels duels_;
};

}  // namespace

ProviderRace race_providers(TrialRunner& runner, const ProviderRaceOptions& options) {
  return Race(runner, options).run();
}

}  // namespace ortune
