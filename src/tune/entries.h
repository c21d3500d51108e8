#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "tune/search.h"

namespace ortune {

struct SearchEntry : Entrant {
  [[nodiscard]] bool has_failed() const { return trial.verdict != Verdict::unfinished; }

  Candidate candidate;
  Trial trial;
  bool essential = false;  ///< Others are measured against it, so it is restarted if it fails.
};

using EntryList = std::vector<SearchEntry*>;

/// The settings that a search has entered in its race. It turns their failures into verdicts, and
/// lets nothing run past the budget.
class SearchEntries {
 public:
  SearchEntries(Tuning& tuning, const SearchOptions& options, Budget budget)
      : tuning_(tuning), options_(options), budget_(std::move(budget)) {}

  /// The entry has an instance if it loaded and passed the gate. The first one is the baseline,
  /// which runs whatever the gate says.
  SearchEntry& enter(std::string name, const Settings& settings, bool essential = false);
  void play(const EntryList& entries, std::size_t items);

  [[nodiscard]] bool has(const Settings& settings) const;
  [[nodiscard]] int next_round() const { return race_.next_round(); }
  /// Set once nothing more can be measured: on cancellation, at the end of the budget, or when an
  /// essential entry keeps failing.
  [[nodiscard]] const std::optional<Error>& stopped() const { return stopped_; }

  /// The rows of the report. `anchor` ran in every round. The final rounds are used alone if there
  /// are enough of them: they played no part in picking the winner, so they do not flatter it.
  [[nodiscard]] std::vector<Trial> rows(const SearchEntry& anchor, const SearchEntry& chosen,
                                        int first_final_round) const;

 private:
  [[nodiscard]] bool is_baseline(const SearchEntry& entry) const { return &entry == &entries_[0]; }
  void start(SearchEntry& entry);
  Judgement judge_answers(const Answers& answers);
  void fail(SearchEntry& entry, const Error& error);

  Tuning& tuning_;
  const SearchOptions& options_;
  Budget budget_;
  Race race_;
  std::deque<SearchEntry> entries_;
  Results first_answers_;  ///< For SearchOptions::lossy.
  int restarts_ = 0;
  std::optional<Error> stopped_;
};

}  // namespace ortune
