#include "tune/field.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

namespace ortune {
namespace {

constexpr int kMostRestarts = 2;

}  // namespace

Verdict verdict_for(const Error& error) {
  if (error.code() == ErrorCode::crashed) return Verdict::crashed;
  if (error.code() == ErrorCode::over_limit) return Verdict::over_limit;
  return error.code() == ErrorCode::timeout ? Verdict::hung : Verdict::failed;
}

Field::Field(TrialRunner& runner, Scale scale, double budget)
    : runner_(runner), scale_(scale), budget_(budget) {}

/// Runs `step(timeout)`, and returns whether it got through.
template <class Step>
bool Field::attempt(std::size_t id, double patience, Step step) {
  const double left = budget_ - runner_.elapsed();
  try {
    step(std::min(patience, left));
    return true;
  } catch (const Error& error) {
    retire(id);
    if (error.code() == ErrorCode::cancelled ||
        (error.code() == ErrorCode::timeout && left < patience)) {
      stopped_ = error;
      return false;
    }
    Trial& trial = entries_[id].trial;
    trial.verdict = verdict_for(error);
    trial.detail = error.cause();
    if (!entries_[id].essential || restart(id, error)) return false;
    // Once the baseline has been timed twice, the search can do without it.
    const bool dispensable = id == kBaseline && entries_[id].times.size() >= 2;
    if (!dispensable && !stopped_) stopped_ = error;
    return false;
  }
}

/// Keeps the failure as a row of its own, and starts the candidate again.
bool Field::restart(std::size_t id, const Error& error) {
  const bool may_pass = error.code() == ErrorCode::crashed || error.code() == ErrorCode::timeout;
  if (!may_pass || ++restarts_ > kMostRestarts) return false;
  Trial& trial = entries_[id].trial;
  entries_.push_back({.trial = trial});
  trial.verdict = Verdict::unfinished;
  trial.detail.clear();
  start(id);
  return true;
}

void Field::start(std::size_t id) {
  attempt(id, 2 + (5 * scale_.start_seconds), [&](double timeout) {
    Entry& entry = entries_[id];
    const Judgement judgement = runner_.start(id, entry.trial.settings, id == kBaseline, timeout);
    entry.trial.relative_error = judgement.relative_error;
    entry.trial.detail = judgement.failure;
    entry.running = true;
    if (judgement.failure.empty() || id == kBaseline) return;
    entry.trial.verdict = judgement.over_limit ? Verdict::over_limit : Verdict::inaccurate;
    retire(id);
  });
}

std::size_t Field::enter(std::string name, const Settings& settings, bool essential) {
  const std::size_t id = entries_.size();
  const double pace = id == kBaseline ? scale_.baseline_seconds : scale_.unit_seconds;
  entries_.push_back({.trial = {.name = std::move(name), .settings = settings},
                      .unit_seconds = pace,
                      .essential = essential});
  if (!stopped_) start(id);
  return id;
}

void Field::retire(std::size_t id) {
  entries_[id].running = false;
  runner_.stop(id);
}

void Field::play_round(std::span<const std::size_t> ids, std::size_t units) {
  const int round = round_++;
  const Slice slice{.first = units >= scale_.units ? 0 : next_unit_, .count = units};
  next_unit_ = (next_unit_ + units) % scale_.units;

  // Forwards then backwards cancels a steady drift; rotating gives each a turn at the ends.
  std::vector<std::size_t> order(ids.begin(), ids.end());
  std::ranges::rotate(order, order.begin() + (round / 2 % std::ssize(order)));
  if (round % 2 == 1) std::ranges::reverse(order);
  for (const std::size_t id : order) {
    if (stopped_ || !entries_[id].running) continue;
    // A slice may hold nothing but the slowest kind of unit, and that is no hang.
    const double worst = std::max(10 * entries_[id].unit_seconds, 2 * scale_.slowest_seconds);
    attempt(id, 1.5 + (worst * static_cast<double>(units)), [&](double timeout) {
      const Timing timing = runner_.time(id, slice, timeout);
      Entry& entry = entries_[id];
      entry.times[round] = timing.seconds;
      const double pace = timing.seconds / static_cast<double>(units);
      entry.unit_seconds = entry.times.size() == 1 ? pace : (entry.unit_seconds + pace) / 2;
      items_[round] = timing.items;
    });
  }
}

std::size_t Field::round_units(double wanted) const {
  const auto whole = [&](std::size_t step) {
    return step *
           static_cast<std::size_t>(std::max(1.0, std::round(wanted / static_cast<double>(step))));
  };
  if (scale_.block > scale_.units) return whole(scale_.block);
  // Most of the workload might as well be all of it, which leaves no error from sampling.
  if (wanted >= 0.7 * static_cast<double>(scale_.units)) return whole(scale_.units);
  return std::min(whole(scale_.block), scale_.units);
}

double Field::pace(std::span<const std::size_t> ids) const {
  double seconds = 0;
  for (const std::size_t id : ids) seconds += entries_[id].running ? entries_[id].unit_seconds : 0;
  return seconds;
}

bool Field::has(const Settings& settings) const {
  return std::ranges::any_of(entries_,
                             [&](const Entry& entry) { return entry.trial.settings == settings; });
}

}  // namespace ortune
