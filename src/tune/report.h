#pragma once

// Puts what tuning did, or why it could not, into words.

#include <cstddef>
#include <string>

#include "ortune/error.h"
#include "ortune/tune.h"
#include "tune/job.h"
#include "tune/precision/precision_race.h"
#include "tune/provider_race.h"
#include "tune/search.h"

namespace ortune {

/// Sets `items` and `baseline`. `batch` is the baseline's, for texts.
void describe_work(const Job& job, std::size_t batch, TuneReport& report);

/// `variance` says how batching changes the model's vectors; it is empty if it does not.
void add_notes(const Job& job, bool random, const std::string& variance, TuneReport& report);

/// Notes it if the plan changes the vectors that `earlier` gave.
void note_replaced(const Plan& earlier, TuneReport& report);

[[noreturn]] void rethrow_for_user(const Error& error, const TuneOptions& options, double elapsed);

/// Puts the rows of the race behind the baseline's, on the scale of the search that followed it.
void add_provider_rows(const ProviderRace& race, TuneReport& report);

/// Appends the rows of the race, which ran with `settings`, and returns where they start. Notes it
/// if nothing came of it.
std::size_t add_precision_rows(const PrecisionRace& race, const Settings& settings,
                               TuneReport& report);

/// Takes in a search that started from the plan, whose row this is.
void add_search_rows(const SearchResult& result, std::size_t row, TuneReport& report);

}  // namespace ortune
