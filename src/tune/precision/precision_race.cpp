#include "tune/precision/precision_race.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <numeric>
#include <utility>

#include "graph/rewrites.h"
#include "ortune/error.h"
#include "tune/precision/mixed.h"

namespace ortune {
namespace {

/// An offer, with what is known about it for each number of layers that stay in FP32.
struct Attempt {
  std::string name;
  Candidate whole;
  std::vector<Rewrite> kernels;
  LayerErrors errors;
  bool measured = false;                    ///< `errors` are no longer estimates, or never will be.
  std::map<std::size_t, Assessment> tried;  ///< By how many layers stay in FP32.
  std::map<std::size_t, Assessment> held_out;  ///< Likewise.
  double seconds = 0;                          ///< What the last try took.

  [[nodiscard]] Candidate keeping(std::size_t kept) const {
    Candidate candidate = whole;
    if (kept > 0) candidate.rewrites.back() = Ranking(errors).without(whole.rewrites.back(), kept);
    std::ranges::copy(kernels, std::back_inserter(candidate.rewrites));
    return candidate;
  }
};

/// A candidate that is faster than the exact plan, and likely to pass on the held-out inputs.
struct Nominee {
  Attempt* attempt = nullptr;
  std::size_t kept = 0;
  Ratio over_exact;
  std::size_t row = 0;

  [[nodiscard]] Candidate candidate() const { return attempt->keeping(kept); }
  [[nodiscard]] const Assessment& assessment() const { return attempt->tried.at(kept); }
  [[nodiscard]] double speed() const { return over_exact.value; }
};

class PrecisionSearch {
 public:
  PrecisionSearch(PrecisionTrials& trials, const PrecisionRaceOptions& options)
      : trials_(trials), options_(options) {}

  PrecisionRace run() && {
    try {
      for (const Offer& offer : options_.offers) {
        --waiting_;
        take(offer);
      }
      tighten();
      try_stock_operators();
      deadline_ = options_.last_deadline;
      for (const Standard& standard : options_.standards) prove(standard);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::cancelled) throw;
      result_.interrupted = true;
    }
    for (Trial& row : result_.trials) {
      if (row.verdict == Verdict::slower && row.evidence.inputs == 0 && row.speedup &&
          row.speedup->low > 1 && beats_winners(row.speedup->value)) {
        row.verdict = Verdict::unfinished;
        row.detail = "not checked on the held-out inputs";
      }
    }
    return std::move(result_);
  }

 private:
  using Check = std::function<Shortfall(const Assessment&)>;
  using Step = std::function<void()>;

  [[nodiscard]] double left() const { return deadline_.left(); }

  /// Whether there is time for so many more tries, and to time the last.
  [[nodiscard]] bool affordable(const Attempt& attempt, double tries) const {
    return left() > (tries + 1) * attempt.seconds;
  }

  [[nodiscard]] Check check_for(const Standard& standard, double risk = kRisks[0]) const {
    return [&standard, on = HeldOutCheck{split_.held_out.size, risk}](
               const Assessment& assessment) { return check(standard, assessment, on); };
  }

  [[nodiscard]] bool is_strict(const Assessment& assessment) const {
    return check_for(options_.standards.front())(assessment).failure.empty();
  }

  [[nodiscard]] Check as_asked() const {
    return [this](const Assessment& assessment) {
      return is_strict(assessment) ? Shortfall() : check_for(options_.standards.back())(assessment);
    };
  }

  /// The fastest. One that meets only the looser standard has to be clearly faster.
  [[nodiscard]] const Nominee* leader() const {
    const auto best = std::ranges::max_element(nominees_, {}, [&](const Nominee& each) {
      return each.speed() / (is_strict(each.assessment()) ? 1 : kLeastGain);
    });
    return best == nominees_.end() ? nullptr : &*best;
  }

  [[nodiscard]] bool beats_winners(double speed) const {
    return result_.winners.empty() || speed > kLeastGain * result_.winners.back().over_exact.value;
  }

  /// The offer, with what has won so far for the model's other modules.
  [[nodiscard]] Candidate combined(const Offer& offer) const {
    const Nominee* best = leader();
    Candidate candidate = offer.candidate;
    candidate.settings = trials_.setup().settings;
    std::vector<Rewrite> others = trials_.setup().exact.rewrites;
    if (!candidate.rewrites.empty()) {
      if (best != nullptr) others = best->candidate().rewrites;
      std::erase_if(
          others, [&](const Rewrite& each) { return each.module == candidate.rewrites[0].module; });
    }
    candidate.rewrites.insert(candidate.rewrites.begin(), others.begin(), others.end());
    return candidate;
  }

  /// Such as `encoder int8, with decoder int8`, since the row's figures are those of both.
  [[nodiscard]] static std::string offer_name(const Offer& offer, const Candidate& whole) {
    std::string name = offer.name;
    if (offer.candidate.rewrites.empty()) return name;
    for (const Rewrite& each : whole.rewrites) {
      if (each.module != offer.candidate.rewrites[0].module && each.name != "fuse" &&
          each.name != kKernelsRewrite) {
        name += fmt::format(", with {} {}", each.module, each.name);
      }
    }
    return name;
  }

  Trial& add_row(const Attempt& attempt, std::size_t kept) {
    Trial row = trial_of(attempt.name, attempt.keeping(kept));
    if (kept > 0) row.name += fmt::format(", {} of {} layers FP32", kept, attempt.errors.size());
    if (const auto found = attempt.tried.find(kept); found != attempt.tried.end()) {
      row.quality = found->second.quality;
      if (!row.quality.empty()) row.relative_error = found->second.relative_error;
    }
    return result_.trials.emplace_back(std::move(row));
  }

  /// Runs `step`; a failure goes into the row that `row_for_failure` gives.
  void guarded(const std::function<Trial&()>& row_for_failure, const Step& step) try {
    if (left() > 0) {
      step();
    } else {
      record_failure(row_for_failure(), {ErrorCode::timeout, "", "there was no time left for it"});
    }
  } catch (const Error& error) {
    if (error.code() == ErrorCode::cancelled) throw;
    Trial& row = row_for_failure();
    record_failure(row, error);
    if (error.code() == ErrorCode::timeout) row.detail = "the budget ran out";
  }

  void guarded(const Attempt& attempt, const Step& step) {
    guarded([&]() -> Trial& { return add_row(attempt, 0); }, step);
  }

  void take(const Offer& offer) {
    const Candidate whole = combined(offer);
    Attempt& attempt =
        attempts_.emplace_back(Attempt{offer_name(offer, whole), whole, offer.kernels});
    guarded(attempt, [&] {
      attempt.errors = trials_.prepare(attempt.whole, offer.calibrated, deadline_);
      if (offer.calibrated && attempt.errors.empty()) return;  // It has no layer of that kind.
      mix(attempt, as_asked());
    });
  }

  /// With time to spare, the leader at `fast` gives a plan for `close` too.
  void tighten() {
    const Nominee* best = leader();
    if (best == nullptr || is_strict(best->assessment()) || best->attempt->errors.empty()) return;
    Attempt& attempt = *best->attempt;
    guarded(attempt, [&] { mix(attempt, check_for(options_.standards.front())); });
  }

  const Assessment& assessed(Attempt& attempt, std::size_t kept) {
    if (!attempt.tried.contains(kept)) {
      const Budget clock = deadline_.next(0);
      Assessment assessment = trials_.assess(attempt.keeping(kept), split_.choosing, deadline_);
      attempt.tried[kept] = std::move(assessment);
      attempt.seconds = clock.spent();
    }
    return attempt.tried.at(kept);
  }

  void reject(const Attempt& attempt, std::size_t kept, const Check& check) {
    Trial& row = add_row(attempt, kept);
    row.verdict = Verdict::inaccurate;
    row.detail = check(attempt.tried.at(kept)).failure;
  }

  void mix(Attempt& attempt, const Check& check) {
    const bool fresh = attempt.tried.empty();
    const Shortfall shortfall = check(assessed(attempt, 0));
    if (fresh && !shortfall.failure.empty()) reject(attempt, 0, check);
    const std::optional<std::size_t> kept =
        shortfall.failure.empty() ? 0 : keep_more(attempt, 0, shortfall.tolerable, check);
    if (kept) enter(attempt, *kept, trials_.time(attempt.keeping(*kept), deadline_), nominees_);
  }

  /// Finds how many layers must stay in FP32. With `from` of them it failed, and a share
  /// `tolerable` of that error would have passed.
  std::optional<std::size_t> keep_more(Attempt& attempt, std::size_t from, double tolerable,
                                       const Check& check) {
    if (attempt.errors.size() < 2 || tolerable == 0) return std::nullopt;
    if (!std::exchange(attempt.measured, true) && affordable(attempt, 2)) {
      LayerErrors measured = trials_.measure_layers(attempt.whole, deadline_.next(left() / 3));
      if (!measured.empty()) attempt.errors = std::move(measured);
    }

    const Ranking ranking(attempt.errors);
    std::size_t failed = from;
    std::optional<std::size_t> passed;
    while (!passed && affordable(attempt, 1)) {
      const std::size_t kept = ranking.more_than(failed, tolerable);
      if (kept >= ranking.size()) break;
      const Shortfall shortfall = check(assessed(attempt, kept));
      if (shortfall.failure.empty()) {
        passed = kept;
      } else {
        failed = kept;
        tolerable = shortfall.tolerable;
      }
    }
    // Bisects between a failure and a pass. Each try is another chance to pass by luck, so it stops
    // a few layers short.
    while (passed && !check(attempt.tried.at(failed)).failure.empty() &&
           *passed - failed > std::max<std::size_t>(2, ranking.size() / 8) &&
           affordable(attempt, 3 + static_cast<double>(waiting_))) {
      const std::size_t middle = std::midpoint(failed, *passed);
      (check(assessed(attempt, middle)).failure.empty() ? *passed : failed) = middle;
    }
    if (!passed && failed > from) reject(attempt, failed, check);
    return passed;
  }

  /// ortune's kernels have to beat the runtime's own operators too.
  void try_stock_operators() {
    const Nominee* best = leader();
    if (best == nullptr) return;
    const double to_beat = best->speed();
    Attempt& stock = attempts_.emplace_back(
        Attempt{result_.trials[best->row].name + ", stock operators", best->candidate()});
    const auto is_kernels = [](const Rewrite& each) { return each.name == kKernelsRewrite; };
    if (std::erase_if(stock.whole.rewrites, is_kernels) == 0) return;
    guarded(stock, [&] {
      const Check check = as_asked();
      const auto rival = trials_.time(stock.whole, deadline_);
      if (rival && rival->speedup.value > to_beat && !check(assessed(stock, 0)).failure.empty()) {
        reject(stock, 0, check);
      } else {
        enter(stock, 0, rival, nominees_);
      }
    });
  }

  /// Only one that has been assessed can be nominated.
  void enter(Attempt& attempt, std::size_t kept, const std::optional<Comparison>& comparison,
             std::vector<Nominee>& nominees) {
    Trial& row = add_row(attempt, kept);
    if (!comparison) return;
    row.speedup = comparison->speedup;
    row.rounds = static_cast<int>(comparison->rounds);
    row.verdict = Verdict::slower;
    if (!attempt.tried.contains(kept)) return;
    if (is_gain(comparison)) {
      nominees.push_back({&attempt, kept, comparison->speedup, result_.trials.size() - 1});
    } else if (comparison->speedup.high >= 1) {
      row.verdict = Verdict::no_gain;
    }
  }

  /// Checks the fastest nominees on the held-out inputs in turn, until one passes. The results do
  /// not decide which comes next, so the risks of the checks simply add up.
  void prove(const Standard& standard) {
    std::vector<Nominee> queue = nominees_;
    std::optional<Nominee> missed;
    for (const double risk : kRisks) {
      if (inputs_to_show(standard, risk).value_or(SIZE_MAX) > split_.held_out.size) return;
      const Check likely = check_for(standard, risk);
      if (missed) add_safer(*missed, likely, queue);
      std::erase_if(
          queue, [&](const Nominee& each) { return !likely(each.assessment()).failure.empty(); });
      const auto fastest = std::ranges::max_element(queue, {}, &Nominee::speed);
      if (fastest == queue.end() || !beats_winners(fastest->speed())) return;
      const Nominee nominee = *fastest;
      queue.erase(fastest);
      bool passed = false;
      guarded([&]() -> Trial& { return result_.trials[nominee.row]; },
              [&] { passed = passes(nominee, standard, {split_.held_out.size, risk}); });
      if (passed) return;
      missed = nominee;
    }
  }

  /// The same candidate with about half of its error.
  void add_safer(const Nominee& missed, const Check& likely, std::vector<Nominee>& queue) {
    Attempt& attempt = *missed.attempt;
    if (result_.trials[missed.row].verdict != Verdict::inaccurate || left() <= 0) return;
    guarded(attempt, [&] {
      const auto kept = keep_more(attempt, missed.kept, 0.5, likely);
      const auto is_it = [&](const Nominee& each) {
        return each.attempt == &attempt && each.kept == kept;
      };
      if (!kept || std::ranges::any_of(queue, is_it)) return;
      enter(attempt, *kept, trials_.time(attempt.keeping(*kept), deadline_), queue);
    });
  }

  bool passes(const Nominee& nominee, const Standard& standard, HeldOutCheck on) {
    std::map<std::size_t, Assessment>& known = nominee.attempt->held_out;
    if (!known.contains(nominee.kept)) {
      known.emplace(nominee.kept, trials_.assess(nominee.candidate(), split_.held_out, deadline_));
    }
    const Assessment& assessment = known.at(nominee.kept);
    Trial& row = result_.trials[nominee.row];
    row.quality = assessment.quality;
    row.relative_error = assessment.relative_error;
    row.evidence = evidence_of(standard, assessment, on);
    row.detail = check(standard, assessment, on).failure;
    row.verdict = row.detail.empty() ? Verdict::slower : Verdict::inaccurate;
    if (!row.detail.empty()) return false;
    result_.winners.push_back(
        {nominee.candidate(), assessment, row.evidence, standard, nominee.over_exact, nominee.row});
    return true;
  }

  PrecisionTrials& trials_;
  const PrecisionRaceOptions& options_;
  Budget deadline_ = options_.deadline;
  const Split& split_ = trials_.setup().split;
  std::size_t waiting_ = options_.offers.size();  ///< Offers that have not had their turn.
  std::deque<Attempt> attempts_;                  ///< Nominees point into it.
  std::vector<Nominee> nominees_;
  PrecisionRace result_;
};

}  // namespace

PrecisionRace race_precisions(PrecisionTrials& trials, const PrecisionRaceOptions& options) {
  return PrecisionSearch(trials, options).run();
}

}  // namespace ortune
