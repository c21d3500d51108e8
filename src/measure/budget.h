#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <utility>

#include "measure/runner.h"
#include "ortune/context.h"

namespace ortune {

/// A span of time on a runner's clock. share() and next() make budgets for stages and deadlines.
/// All of those use one clock, so a refund extends each, and progress is that of the whole.
class Budget {
 public:
  /// It starts now. `label` is for the context's progress.
  Budget(const Runner& runner, double seconds, const Context& context, std::string label)
      : whole_(std::make_shared<Whole>(
            Whole{&runner, runner.now(), seconds, context, {.label = std::move(label)}})),
        seconds_(seconds) {}

  [[nodiscard]] double seconds() const { return seconds_; }
  [[nodiscard]] double spent() const { return whole_->spent() - start_; }
  [[nodiscard]] double left() const { return seconds_ - spent(); }

  /// The first `fraction` of this budget.
  [[nodiscard]] Budget share(double fraction) const {
    return {whole_, start_, seconds_ * fraction};
  }
  /// A budget that starts now.
  [[nodiscard]] Budget next(double seconds) const { return {whole_, whole_->spent(), seconds}; }

  /// A budget that starts now, and lasts for `fraction` of what is left of this one.
  [[nodiscard]] Budget slice(double fraction) const { return next(left() * fraction); }

  /// Changes the length of the whole, which this must be.
  void resize(double seconds) { whole_->seconds = seconds_ = seconds; }
  /// What progress reports say besides the time.
  [[nodiscard]] Progress& status() const { return whole_->status; }
  void set_known_length(bool known) const { whole_->known_length = known; }

  /// Takes time that has passed, such as a download's, off the clock.
  void refund(double seconds) const { whole_->start += seconds; }

  /// Reports progress, and returns the time that the next step may take.
  [[nodiscard]] double timeout() const {
    report_progress();
    return std::max(0.0, left());
  }

  void report_progress(bool finished = false) const {
    const double total = whole_->known_length ? whole_->seconds : 0;
    const double done = total > 0 ? std::min(whole_->spent(), total) : whole_->spent();
    Progress& status = whole_->status;
    status.unit = Progress::Unit::milliseconds;
    status.done = static_cast<std::uint64_t>(std::max(0.0, done) * 1000);
    status.total = static_cast<std::uint64_t>(total * 1000);
    status.finished = finished;
    whole_->context.report(status);
  }

 private:
  struct Whole {
    [[nodiscard]] double spent() const { return runner->now() - start; }

    const Runner* runner;
    double start;
    double seconds;
    Context context;
    Progress status;
    bool known_length = true;
  };

  Budget(std::shared_ptr<Whole> whole, double start, double seconds)
      : whole_(std::move(whole)), start_(start), seconds_(seconds) {}

  std::shared_ptr<Whole> whole_;
  double start_ = 0;
  double seconds_;
};

}  // namespace ortune
