#include "tune/precision/precision_race.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <deque>
#include <map>
#include <numeric>
#include <utility>

#include "base/named.h"
#include "graph/rewrites.h"
#include "ortune/error.h"
#include "plan/recipe.h"
#include "tune/buckets.h"
#include "tune/precision/mixed.h"
#include "tune/precision/recipe_race.h"
#include "tune/recipes.h"
#include "tune/speeds.h"

namespace ortune {
namespace {

/// A candidate that seems faster than the exact plan, and likely to pass on the held-out inputs.
struct Nominee {
  Attempt* attempt = nullptr;
  std::size_t kept = 0;

  [[nodiscard]] Entry& entry() const { return *attempt->timed.at(kept); }
  [[nodiscard]] const Assessment& assessment() const { return attempt->tried.at(kept); }
};

/// Such as `encoder int8, with decoder int8`, since the row's figures are those of both.
std::string with_other_modules(const Offer& offer, const Candidate& whole) {
  std::string name = offer.name;
  if (offer.candidate.rewrites.empty()) return name;
  for (const Rewrite& each : whole.rewrites) {
    if (each.module != offer.candidate.rewrites[0].module && is_lossy({each}) &&
        each.name != kInt16Rewrite) {
      name += fmt::format(", with {} {}", each.module, each.name);
    }
  }
  return name;
}

/// A recipe's options and steps need not be those of its provider's exact form.
std::string name_of_recipe(const std::string& offered, const Candidate& whole) {
  return fmt::format("{}, {}{}", describe_placement(whole), offered,
                     describe_optional_steps(whole));
}

std::string name_of(const Prospect& prospect, const Candidate& whole) {
  std::string name = with_other_modules(prospect.offer, whole);
  if (prospect.offer.is_recipe) return name_of_recipe(name, whole);
  if (whole.is_on_cpu() || prospect.base->form.empty()) return name;
  const bool as_base = whole.providers == prospect.base->candidate.providers ||
                       prospect.offer.candidate.rewrites.empty();
  return fmt::format("{}, {}", as_base ? prospect.base->form : describe_placement(whole), name);
}

class PrecisionSearch final : public Attempts {
 public:
  PrecisionSearch(Field& field, PrecisionTrials& trials, const PrecisionRaceOptions& options)
      : field_(field), trials_(trials), options_(options) {}

  void run() {
    RecipeRace race(*this, field_.tuning.environment);
    // Every recipe has its turn before any is varied.
    auto recipes = std::ranges::count_if(options_.prospects,
                                         [](const Prospect& each) { return each.offer.is_recipe; });
    for (const Prospect& prospect : options_.prospects) {
      if (!prospect.offer.is_recipe) {
        take(prospect);
        continue;
      }
      race.take(prospect);
      if (--recipes == 0) race.vary_options();
    }
    tighten();
    try_stock_operators();
    deadline_ = options_.proof_deadline;
    field_.tuning.budget.status().phase = "accuracy check";
    for (const Standard& standard : options_.standards) prove(standard);
  }

  Attempt& take(const Prospect& prospect) override {
    const Candidate whole = combined(prospect);
    Attempt& attempt =
        attempts_.emplace_back(Attempt{name_of(prospect, whole), whole, prospect.offer.kernels,
                                       prospect.offer.for_kept, prospect.base});
    const bool is_recipe = prospect.offer.is_recipe;
    if (is_recipe) attempt.offered = with_other_modules(prospect.offer, whole);
    const auto best = leader();
    guarded(attempt, 0, best && !is_recipe ? options_.time.planned : deadline_, [&] {
      show(attempt.name + ", calibrating");
      attempt.errors = trials_.prepare(attempt.whole, prospect.offer.calibrated, deadline_);
      if (prospect.offer.calibrated && attempt.errors.empty()) return;  // No layer is of that kind.
      // Timing is cheaper than assessing, and most later offers lose.
      if (best && is_strict(best->assessment())) {
        const Entry& entry = timed(attempt, 0, false);
        if (entry.has_failed() || is_too_slow(entry)) return;
      }
      mix(attempt, as_asked());
    });
    return attempt;
  }

  [[nodiscard]] bool is_nominee(const Attempt& attempt) const override {
    return nominee_of(attempt).has_value();
  }

  [[nodiscard]] bool leads_its_provider(const Attempt& attempt) const override {
    const auto best = leader(attempt.base);
    return best && best->attempt == &attempt;
  }

  Attempt& vary(Attempt& from, const Variation& change) override {
    const std::optional<Nominee> nominee = nominee_of(from);
    const std::size_t kept = nominee ? nominee->kept : 0;
    Entry* const before = fastest_of(from);
    Candidate whole = change.candidate;
    if (before != nullptr) whole.settings = before->candidate.settings;
    Attempt& attempt = attempts_.emplace_back(Attempt{
        name_of_recipe(from.offered, whole), whole, from.kernels, from.for_kept, from.base,
        from.offered, change.tries_buckets || before == nullptr, from.errors, from.measured});
    bool better = before == nullptr;
    guarded(attempt, kept, change.is_owed || !leader() ? deadline_ : options_.time.planned, [&] {
      Entry& entry = timed(attempt, kept, false);
      if (entry.has_failed() || entry.rounds.empty()) return;
      if (before != nullptr && !replaces(entry, *before, change.simpler)) return;
      better = true;
      if (nominee || !is_too_slow(entry)) mix(attempt, as_asked(), kept);
    });
    if (!nominee) return better && (before == nullptr || !attempt.is_broken()) ? attempt : from;
    if (!nominee_of(attempt)) return from;
    return attempt;
  }

  [[nodiscard]] double share_of_leader(const Attempt& attempt) const override {
    const Entry* own = fastest_of(attempt);
    if (own == nullptr || own->has_failed()) return 0;
    return bar() == nullptr ? 1 : Speeds(field_, *bar()).value_of(*own);
  }

 private:
  using Check = std::function<Shortfall(const Assessment&)>;

  [[nodiscard]] double left() const { return deadline_.left(); }
  void show(std::string current) const { deadline_.status().current = std::move(current); }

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

  /// The fastest; one that meets only the looser standard has to be clearly faster. With `base`,
  /// only of those that build on it.
  [[nodiscard]] std::optional<Nominee> leader(const Entry* base = nullptr) const {
    if (nominees_.empty()) return std::nullopt;
    const Speeds speeds(field_, nominees_[0].entry());
    const auto merit = [&](const Nominee& each) {
      if (each.entry().has_failed() || (base != nullptr && each.attempt->base != base)) return 0.0;
      return speeds.value_of(each.entry()) / (is_strict(each.assessment()) ? 1 : kLeastGain);
    };
    const Nominee best = std::ranges::max(nominees_, {}, merit);
    return merit(best) > 0 ? std::optional(best) : std::nullopt;
  }

  /// What a new candidate has to beat; null if there is nothing.
  [[nodiscard]] Entry* bar() const {
    const auto best = leader();
    return best ? &best->entry() : options_.exact;
  }

  /// The offer, with what has won so far on its provider for the model's other modules.
  [[nodiscard]] Candidate combined(const Prospect& prospect) const {
    Candidate candidate = prospect.offer.candidate;
    const Space space = space_for(field_.tuning, candidate);
    candidate.settings.lend_threads = space.fixed.lend_threads.value_or(true);
    // A rewritten graph may be batched even if the model as given may not.
    if (!space.invariant) candidate.settings.batch = space.fixed.batch.value_or(0);
    std::vector<Rewrite> others = prospect.base->candidate.rewrites;
    if (!candidate.rewrites.empty()) {
      if (const auto best = leader(prospect.base)) {
        others = best->entry().candidate.rewrites;
        if (!best->attempt->offered.empty()) candidate.providers = best->attempt->whole.providers;
      }
      std::erase_if(
          others, [&](const Rewrite& each) { return each.module == candidate.rewrites[0].module; });
    }
    candidate.rewrites.insert(candidate.rewrites.begin(), others.begin(), others.end());
    if (candidate.settings.buckets.empty() && needs_buckets(field_.tuning, candidate)) {
      candidate.settings = with_buckets(field_.tuning, candidate);
    }
    return candidate;
  }

  Entry& row_of(Attempt& attempt, std::size_t kept) {
    Entry*& row = attempt.rows[kept];
    if (row == nullptr) {
      row = &field_.add(attempt.name_keeping(kept), attempt.keeping(kept), attempt.base,
                        GainSource::precision);
      row->assessed = row;
    }
    const auto found = attempt.tried.find(kept);
    if (found != attempt.tried.end() && row->trial.quality.empty()) {
      row->trial.quality = found->second.quality;
      if (!row->trial.quality.empty()) row->trial.relative_error = found->second.relative_error;
    }
    return *row;
  }

  /// Runs `step` unless `deadline` has passed. A failure goes into the row for `kept`.
  void guarded(Attempt& attempt, std::size_t kept, const Budget& deadline,
               const std::function<void()>& step) try {
    if (deadline.left() <= 0) throw Error(ErrorCode::timeout, "", "");
    step();
  } catch (const Error& error) {
    if (error.code() == ErrorCode::cancelled) throw;
    field_.tuning.cut_short |= error.code() == ErrorCode::timeout;
    Entry& row = row_of(attempt, kept);
    if (row.has_failed()) return;
    record_failure(row.trial, error);
    if (error.code() == ErrorCode::timeout) row.trial.detail = "there was no time left for it";
  }

  /// Races it against bar(). Unless `thorough`, that takes only the fewest rounds.
  Entry& timed(Attempt& attempt, std::size_t kept, bool thorough) {
    const Deadlines time{deadline_.slice(thorough ? 0.1 : 0), options_.proof_deadline};
    Entry*& entry = attempt.timed[kept];
    const bool fresh = entry == nullptr;
    if (fresh) {
      Entry& row = row_of(attempt, kept);
      field_.start(row, trials_.release(row.candidate));
      entry = &start_modestly(field_, row);
    }
    // Fixed shapes may be what lets a device run the lower precision at all.
    if (fresh && attempt.tries_buckets && !entry->has_failed() && !entry->candidate.is_on_cpu() &&
        entry->candidate.settings.buckets.empty() &&
        may_use_buckets(field_.tuning, entry->candidate)) {
      Standing shapes{entry};
      const Settings fixed = with_buckets(field_.tuning, entry->candidate);
      contest(field_, shapes, {&field_.vary(*entry, fixed, GainSource::batching)}, time);
      entry = shapes.leader;
    }
    if (Standing duel{bar()}; duel.leader != nullptr) contest(field_, duel, {entry}, time);
    return *entry;
  }

  [[nodiscard]] bool is_too_slow(const Entry& entry) const {
    const Entry* rival = bar();
    return rival != nullptr && is_hopeless(field_.compare(entry, *rival));
  }

  [[nodiscard]] std::optional<Nominee> nominee_of(const Attempt& attempt) const {
    const auto found = std::ranges::find(nominees_, &attempt, &Nominee::attempt);
    return found == nominees_.end() ? std::nullopt : std::optional(*found);
  }

  bool replaces(Entry& entry, Entry& before, bool wins_tie) {
    if (before.has_failed()) return true;
    // One that is far behind the leader has had a single round, which is enough to tell.
    if (Standing duel{&before}; !is_too_slow(entry)) {
      contest(field_, duel, {&entry}, {deadline_.slice(0.05), deadline_});
    }
    return std::exp(field_.believed(entry, before).mean) >=
           (wins_tie ? 1 / kLeastGain : kLeastGain);
  }

  /// The entry that shows the attempt's speed; null if it has not been timed.
  [[nodiscard]] Entry* fastest_of(const Attempt& attempt) const {
    if (const auto nominee = nominee_of(attempt)) return &nominee->entry();
    const auto found = attempt.timed.find(0);
    return found == attempt.timed.end() || found->second == nullptr || found->second->rounds.empty()
               ? nullptr
               : found->second;
  }

  /// With time to spare, the leader at `fast` gives a plan for `close` too.
  void tighten() {
    const auto best = leader();
    if (!best || is_strict(best->assessment()) || best->attempt->errors.empty()) return;
    Attempt& attempt = *best->attempt;
    const Check strict = check_for(options_.standards.front());
    guarded(attempt, 0, deadline_, [&] {
      const auto kept =
          keep_more(attempt, best->kept, strict(best->assessment()).tolerable, strict);
      if (kept) nominate(attempt, *kept, nominees_);
    });
  }

  const Assessment& assessed(Attempt& attempt, std::size_t kept) {
    if (!attempt.tried.contains(kept)) {
      show(attempt.name_keeping(kept));
      const Budget clock = deadline_.next(0);
      Assessment assessment = trials_.assess(attempt.keeping(kept), split_.choosing, deadline_);
      attempt.tried[kept] = std::move(assessment);
      attempt.seconds = clock.spent();
    }
    return attempt.tried.at(kept);
  }

  void reject(Attempt& attempt, std::size_t kept, const std::string& failure) {
    const auto other = attempt.timed.find(kept);
    for (Entry* entry : {&row_of(attempt, kept),
                         other == attempt.timed.end() ? &row_of(attempt, kept) : other->second}) {
      entry->trial.verdict = Verdict::inaccurate;
      entry->trial.detail = failure;
      entry->instance.reset();
    }
  }

  /// Starts with `from` layers kept out.
  void mix(Attempt& attempt, const Check& check, std::size_t from = 0) {
    constexpr double kQuickTry = 1;  // Seconds.
    const Shortfall shortfall = check(assessed(attempt, from));
    if (shortfall.failure.empty()) {
      nominate(attempt, from, nominees_);
      return;
    }
    // If it gains nothing with all of its layers, a long search for fewer would be wasted.
    const bool too_slow =
        attempt.tried.at(from).broken.empty() && is_too_slow(timed(attempt, from, false));
    reject(attempt, from, shortfall.failure);
    if (too_slow && attempt.seconds > kQuickTry) return;
    if (const auto kept = keep_more(attempt, from, shortfall.tolerable, check)) {
      nominate(attempt, *kept, nominees_);
    }
  }

  /// Finds how many layers must be kept out. With `from` of them it failed, and a share
  /// `tolerable` of that error would have passed.
  std::optional<std::size_t> keep_more(Attempt& attempt, std::size_t from, double tolerable,
                                       const Check& check) {
    if (attempt.errors.size() < 2 || tolerable == 0) return std::nullopt;
    if (!std::exchange(attempt.measured, true) && affordable(attempt, 2)) {
      show(attempt.name + ", finding sensitive layers");
      const double seconds = std::min(left() / 2, field_.tuning.budget.seconds() / 4);
      refine(attempt.errors, trials_.measure_layers(attempt.whole, deadline_.next(seconds)));
    }

    const Ranking ranking(attempt.errors);
    std::size_t failed = from;
    std::optional<std::size_t> passed;
    while (!passed && affordable(attempt, 1)) {
      const std::size_t kept = ranking.more_than(failed, tolerable);
      // With all of them in FP32, it would be the exact plan.
      if (kept > ranking.size() - (attempt.for_kept.empty() ? 1 : 0)) break;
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
           affordable(attempt, 3)) {
      const std::size_t middle = std::midpoint(failed, *passed);
      (check(assessed(attempt, middle)).failure.empty() ? *passed : failed) = middle;
    }
    if (!passed && !affordable(attempt, 1)) field_.tuning.cut_short = true;
    if (!passed && failed > from) reject(attempt, failed, check(attempt.tried.at(failed)).failure);
    return passed;
  }

  /// ortune's kernels have to beat the runtime's own operators too.
  void try_stock_operators() {
    const auto best = leader();
    if (!best || best->attempt->has_convolutions()) return;  // Their stock form is `static_int8`.
    Attempt stock{best->entry().form + ", stock operators", best->entry().candidate};
    if (std::erase_if(stock.whole.rewrites, needs_kernels) == 0) return;
    stock.base = best->attempt->base;
    Attempt& attempt = attempts_.emplace_back(std::move(stock));
    guarded(attempt, 0, options_.time.planned, [&] {
      const Entry& entry = timed(attempt, 0, false);
      if (!entry.has_failed() && !is_too_slow(entry)) mix(attempt, as_asked());
    });
  }

  /// The last rounds decide whether it really beats the exact plan, so a possible gain will do.
  void nominate(Attempt& attempt, std::size_t kept, std::vector<Nominee>& nominees) {
    row_of(attempt, kept);
    const Entry& entry = timed(attempt, kept, true);
    if (!entry.started || entry.has_failed()) return;
    if (options_.exact != nullptr) {
      const Belief gain = field_.believed(entry, *options_.exact);
      if (entry.rounds.empty() || gain.mean + (2.5 * gain.deviation) < std::log(kLeastGain)) return;
    }
    nominees.push_back({&attempt, kept});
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
      std::erase_if(queue, [&](const Nominee& each) {
        const Entry& entry = each.entry();
        return (entry.has_failed() && entry.trial.verdict != Verdict::inaccurate) ||
               !likely(each.assessment()).failure.empty();
      });
      if (queue.empty()) return;
      const Speeds speeds(field_, winner_ != nullptr ? *winner_ : queue[0].entry());
      const auto fastest = std::ranges::max_element(
          queue, {}, [&](const Nominee& each) { return speeds.value_of(each.entry()); });
      const Nominee nominee = *fastest;
      if (winner_ != nullptr && speeds.value_of(nominee.entry()) <= kLeastGain) return;
      queue.erase(fastest);
      guarded(*nominee.attempt, nominee.kept, deadline_,
              [&] { check_held_out(nominee, standard, {split_.held_out.size, risk}); });
      if (nominee.entry().assessed->proof) {
        options_.on_winner(standard.level, *(winner_ = &nominee.entry()));
        return;
      }
      missed = nominee;
    }
  }

  /// The same candidate with about half of its error.
  void add_safer(const Nominee& missed, const Check& likely, std::vector<Nominee>& queue) {
    Attempt& attempt = *missed.attempt;
    if (missed.entry().trial.verdict != Verdict::inaccurate) return;
    guarded(attempt, missed.kept, deadline_, [&] {
      const auto kept = keep_more(attempt, missed.kept, 0.5, likely);
      const auto is_it = [&](const Nominee& each) {
        return each.attempt == &attempt && each.kept == kept;
      };
      if (kept && std::ranges::none_of(queue, is_it)) nominate(attempt, *kept, queue);
    });
  }

  void check_held_out(const Nominee& nominee, const Standard& standard, HeldOutCheck on) {
    Entry& entry = nominee.entry();
    std::map<std::size_t, Assessment>& known = nominee.attempt->held_out;
    if (!known.contains(nominee.kept)) {
      show(entry.form);
      known.emplace(nominee.kept, trials_.assess(entry.candidate, split_.held_out, deadline_));
      trials_.release(entry.candidate);
    }
    const Assessment& assessment = known.at(nominee.kept);
    Trial& row = entry.assessed->trial;
    row.quality = assessment.quality;
    row.relative_error = assessment.relative_error;
    row.evidence = evidence_of(standard, assessment, on);
    if (const std::string failure = check(standard, assessment, on).failure; !failure.empty()) {
      reject(*nominee.attempt, nominee.kept, failure);
      return;
    }
    // It may have missed a stricter standard.
    for (Trial* trial : {&row, &entry.trial}) {
      if (trial->verdict != Verdict::inaccurate) continue;
      trial->verdict = Verdict::unfinished;
      trial->detail.clear();
    }
    entry.assessed->proof = {standard.level, standard.gate, assessment.quality, row.evidence,
                             assessment.relative_error};
  }

  Field& field_;
  PrecisionTrials& trials_;
  const PrecisionRaceOptions& options_;
  Budget deadline_ = options_.time.last;
  const Split& split_ = trials_.split();
  std::deque<Attempt> attempts_;  ///< Nominees point into it.
  std::vector<Nominee> nominees_;
  Entry* winner_ = nullptr;  ///< Of the last level that has one.
};

}  // namespace

void race_precisions(Field& field, PrecisionTrials& trials, const PrecisionRaceOptions& options) {
  PrecisionSearch(field, trials, options).run();
}

}  // namespace ortune
