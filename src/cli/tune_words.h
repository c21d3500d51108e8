#pragma once

// What a TuneReport says, in plain sentences that the terminal and the page share. Nothing here is
// escaped or wrapped.

#include <string>
#include <string_view>
#include <vector>

#include "cli/text.h"
#include "ortune/tune.h"

namespace ortune::cli::words {

inline constexpr std::string_view kCareful = "ONNX Runtime set up with care";

/// Spells out the short forms in a list of settings, such as a candidate's name.
std::string spelt_out(std::string_view settings);
/// `2 batches at a time on 2 threads, up to 512 tokens a batch`.
std::string settings(const Settings& settings);
std::string_view source(GainSource source);
std::string verdict(const Trial& trial);

/// Whether the plan is measurably faster or slower than the careful set-up.
bool differs(const Plan& plan);
std::string headline(const TuneReport& report);
/// `1.20x from fused operators, 1.27x from lower precision`.
std::string gains(const std::vector<Gain>& gains);
/// What the careful set-up is.
std::string careful(const TuneReport& report);
/// How it and the plan compare with plain ONNX Runtime. Empty if that was not timed.
std::string plain(const TuneReport& report);

/// Where the plan runs, what it does to the model, and its settings.
Words plan(const Plan& plan);
/// The plan's own speed. Empty if it is unknown.
std::string speed(const TuneReport& report);
/// How the plan was checked. The figures are in quality_rows().
std::string check(const TuneReport& report);
Words stricter(const TuneReport& report);
/// Empty if the budget was enough.
std::string short_budget(const TuneReport& report);
Words notes(const TuneReport& report);

}  // namespace ortune::cli::words
