#pragma once

// Puts what tuning did, or why it could not, into words.

#include <cstddef>
#include <optional>

#include "tune/precision/precision_race.h"
#include "tune/provider_race.h"
#include "tune/search.h"

namespace ortune {

Trial& chosen_row(TuneReport& report);

/// Sets `items` and `baseline`, and notes what limited the exact search.
void describe_search(const Tuning& tuning, TuneReport& report);

/// Adds what the stages have left in `tuning`. `replaced` is the plan that this one is saved over.
void complete_report(const Tuning& tuning, const std::optional<Plan>& replaced, TuneReport& report);

[[noreturn]] void rethrow_for_user(const Error& error, const Tuning& tuning);

/// Puts the rows of the race behind the baseline's, on the scale of the search that followed it.
void add_provider_rows(const ProviderRace& race, TuneReport& report);

/// Appends the rows of the race, and returns where they start. Notes it if nothing came of it.
std::size_t add_precision_rows(const PrecisionRace& race, TuneReport& report);

/// Takes in a search that started from the plan, whose row this is.
void add_search_rows(const SearchResult& result, std::size_t row, TuneReport& report);

}  // namespace ortune
