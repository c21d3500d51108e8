#include "tune/precision/precision_race.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <utility>

#include "graph/rewrites.h"
#include "ortune/error.h"
#include "tune/field.h"
#include "tune/precision/mixed.h"

namespace ortune {
namespace {

/// An offer on its way from all layers in low precision to few enough.
struct Attempt {
  std::string name;
  Lossy whole;
  std::vector<Rewrite> kernels;
  LayerErrors errors;
  bool measured = false;                    ///< `errors` are no longer estimates, or never will be.
  std::map<std::size_t, Assessment> tried;  ///< By how many layers stay in FP32.
  double seconds = 0;                       ///< What the last of those took.

  [[nodiscard]] Lossy keeping(std::size_t kept) const {
    Lossy candidate = whole;
    if (kept > 0) candidate.rewrites.back() = Ranking(errors).without(whole.rewrites.back(), kept);
    std::ranges::copy(kernels, std::back_inserter(candidate.rewrites));
    return candidate;
  }
};

class Ladder {
 public:
  Ladder(Lab& lab, const PrecisionRaceOptions& options) : lab_(lab), options_(options) {}

  PrecisionRace run() && {
    try {
      for (const Offer& offer : options_.offers) {
        --waiting_;
        take(offer);
      }
      if (options_.asked == Accuracy::fast) tighten();
      try_stock_operators();
    } catch (const Error& error) {
      if (error.code() != ErrorCode::cancelled) throw;
      result_.interrupted = true;
    }
    const Finalist* close = leader(Accuracy::close);
    const Finalist* any = leader(Accuracy::fast);
    if (close != nullptr) result_.winners.push_back(*close);
    if (any != close) result_.winners.push_back(*any);

    return std::move(result_);
  }

 private:
  using Check = std::function<Shortfall(const Assessment&)>;

  [[nodiscard]] double left() const { return options_.deadline - lab_.elapsed(); }

  [[nodiscard]] Shortfall as_asked(const Assessment& assessment) const {
    return check(options_.asked, options_.gate, assessment);
  }

  /// A level in a plan's name means its own limits, whatever the caller has loosened.
  [[nodiscard]] Accuracy level_of(const Assessment& assessment) const {
    if (assessment.objection) return options_.asked;
    return check(Accuracy::close, {}, assessment).failure.empty() ? Accuracy::close
                                                                  : Accuracy::fast;
  }

  /// The fastest at this level or a stricter one. A looser one has to be clearly faster.
  [[nodiscard]] const Finalist* leader(Accuracy level) const {
    const auto merit = [](const Finalist& each) {
      return each.over_exact.value / (each.accuracy == Accuracy::fast ? kLeastGain : 1);
    };
    const Finalist* best = nullptr;
    for (const Finalist& each : finalists_) {
      if (each.accuracy <= level && (best == nullptr || merit(each) > merit(*best))) best = &each;
    }
    return best;
  }

  /// The offer, with what has won so far for the model's other modules.
  [[nodiscard]] Lossy combined(const Offer& offer) const {
    const Finalist* best = leader(Accuracy::fast);
    Lossy candidate = offer.candidate;
    std::vector<Rewrite> others = options_.exact;
    if (!candidate.rewrites.empty()) {
      if (best != nullptr) others = best->candidate.rewrites;
      std::erase_if(
          others, [&](const Rewrite& each) { return each.module == candidate.rewrites[0].module; });
    }
    candidate.rewrites.insert(candidate.rewrites.begin(), others.begin(), others.end());
    return candidate;
  }

  /// Such as `encoder int8, with decoder int8`, since the row's figures are those of both.
  [[nodiscard]] static std::string name_of(const Offer& offer, const Lossy& whole) {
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
    const Lossy candidate = attempt.keeping(kept);
    Trial row{.name = attempt.name,
              .providers = candidate.providers,
              .rewrites = describe(Recipe{candidate.rewrites})};
    if (kept > 0) row.name += fmt::format(", {} of {} layers FP32", kept, attempt.errors.size());
    if (const auto found = attempt.tried.find(kept); found != attempt.tried.end()) {
      row.quality = found->second.quality;
      if (!row.quality.empty()) row.relative_error = found->second.relative_error;
    }
    return result_.trials.emplace_back(std::move(row));
  }

  /// Runs `step`; a failure becomes a row.
  void guarded(const Attempt& attempt, const std::function<void()>& step) {
    try {
      if (left() > 0) {
        step();
      } else {
        add_row(attempt, 0).detail = "there was no time left for it";
      }
    } catch (const Error& error) {
      if (error.code() == ErrorCode::cancelled) throw;
      Trial& row = add_row(attempt, 0);
      const bool late = error.code() == ErrorCode::timeout;
      row.detail = late ? "the budget ran out" : error.cause();
      if (!late) row.verdict = verdict_for(error);
    }
  }

  void take(const Offer& offer) {
    const Lossy whole = combined(offer);
    Attempt& attempt = attempts_.emplace_back(Attempt{name_of(offer, whole), whole, offer.kernels});
    guarded(attempt, [&] {
      attempt.errors = lab_.prepare(attempt.whole, offer.calibrated, options_.deadline);
      if (offer.calibrated && attempt.errors.empty()) return;  // It has no layer of that kind.
      mix(attempt, [&](const Assessment& each) { return as_asked(each); });
    });
  }

  /// With time to spare, the winner at `fast` gives a plan for `close` too.
  void tighten() {
    const Finalist* best = leader(Accuracy::fast);
    if (best == nullptr || best->accuracy == Accuracy::close || best->assessment.objection) return;
    const std::string name = result_.trials[best->row].name;
    for (Attempt& attempt : attempts_) {
      if (!name.starts_with(attempt.name) || attempt.errors.empty()) continue;
      guarded(attempt, [&] {
        mix(attempt, [&](const Assessment& each) {
          const Shortfall asked = as_asked(each);
          return asked.failure.empty() ? check(Accuracy::close, {}, each) : asked;
        });
      });
    }
  }

  const Assessment& assessed(Attempt& attempt, std::size_t kept) {
    if (!attempt.tried.contains(kept)) {
      const double before = lab_.elapsed();
      Assessment assessment = lab_.assess(attempt.keeping(kept), options_.deadline);
      attempt.tried[kept] = std::move(assessment);
      attempt.seconds = lab_.elapsed() - before;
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
    if (check(assessed(attempt, 0)).failure.empty()) {
      finish(attempt, 0);
      return;
    }
    if (fresh) reject(attempt, 0, check);
    // One more try, and the time to time it.
    const auto affordable = [&](double tries) { return left() > (tries + 1) * attempt.seconds; };
    if (attempt.errors.size() < 2 || check(attempt.tried.at(0)).tolerable == 0) return;
    if (!std::exchange(attempt.measured, true) && affordable(2)) {
      LayerErrors measured = lab_.measure_layers(attempt.whole, lab_.elapsed() + (left() / 3));
      if (!measured.empty()) attempt.errors = std::move(measured);
    }

    const Ranking ranking(attempt.errors);
    std::size_t failed = 0;
    std::optional<std::size_t> passed;
    while (!passed && affordable(1)) {
      const std::size_t kept = ranking.more_than(failed, check(attempt.tried.at(failed)).tolerable);
      if (kept >= ranking.size()) break;
      if (check(assessed(attempt, kept)).failure.empty()) {
        passed = kept;
      } else {
        failed = kept;
      }
    }
    // Each further try is also a further chance to pass by luck, so the last few are not made.
    while (passed && *passed - failed > std::max<std::size_t>(2, ranking.size() / 8) &&
           affordable(3 + static_cast<double>(waiting_))) {
      const std::size_t middle = std::midpoint(failed, *passed);
      (check(assessed(attempt, middle)).failure.empty() ? *passed : failed) = middle;
    }
    if (passed) {
      finish(attempt, *passed);
    } else if (failed > 0) {
      reject(attempt, failed, check);
    }
  }

  void finish(const Attempt& attempt, std::size_t kept) {
    enter(attempt, kept, lab_.time(attempt.keeping(kept), options_.deadline));
  }

  /// ortune's kernels have to beat the runtime's own operators too.
  void try_stock_operators() {
    const Finalist* best = leader(Accuracy::fast);
    if (best == nullptr) return;
    const double to_beat = best->over_exact.value;
    Attempt stock{result_.trials[best->row].name + ", stock operators", best->candidate};
    const auto is_kernels = [](const Rewrite& each) { return each.name == kKernelsRewrite; };
    if (std::erase_if(stock.whole.rewrites, is_kernels) == 0) return;
    guarded(stock, [&] {
      const Check check = [&](const Assessment& each) { return as_asked(each); };
      const auto rival = lab_.time(stock.whole, options_.deadline);
      if (rival && rival->speedup.value > to_beat && !check(assessed(stock, 0)).failure.empty()) {
        reject(stock, 0, check);
      } else {
        enter(stock, 0, rival);
      }
    });
  }

  /// Only one that has been assessed can become a finalist.
  void enter(const Attempt& attempt, std::size_t kept,
             const std::optional<Comparison>& comparison) {
    Trial& row = add_row(attempt, kept);
    if (!comparison) return;
    row.speedup = comparison->speedup;
    row.rounds = static_cast<int>(comparison->rounds);
    row.verdict = Verdict::slower;
    if (!attempt.tried.contains(kept)) return;
    if (is_gain(comparison)) {
      const Assessment& assessment = attempt.tried.at(kept);
      finalists_.push_back({attempt.keeping(kept), assessment, level_of(assessment),
                            comparison->speedup, result_.trials.size() - 1});
    } else if (comparison->speedup.high >= 1) {
      row.verdict = Verdict::no_gain;
    }
  }

  Lab& lab_;
  const PrecisionRaceOptions& options_;
  std::size_t waiting_ = options_.offers.size();  ///< Offers that have not had their turn.
  std::vector<Attempt> attempts_;
  std::vector<Finalist> finalists_;
  PrecisionRace result_;
};

}  // namespace

PrecisionRace race_precisions(Lab& lab, const PrecisionRaceOptions& options) {
  return Ladder(lab, options).run();
}

}  // namespace ortune
