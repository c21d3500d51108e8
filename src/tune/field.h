#pragma once

// All the candidates of one run of tune(), in one race.

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tune/beliefs.h"
#include "tune/tuning.h"

namespace ortune {

/// What a lower precision has been shown to meet.
struct Proof {
  Accuracy level = Accuracy::close;
  Gate gate;
  Quality quality;
  QualityEvidence evidence;
  double relative_error = 0;
};

/// A candidate, and what is known of it.
struct Entry : Entrant {
  [[nodiscard]] bool has_failed() const { return trial.verdict != Verdict::unfinished; }
  [[nodiscard]] bool may_be_plan() const { return !has_failed() && !only_timed; }
  [[nodiscard]] bool took_too_long_to_compile() const {
    return trial.verdict == Verdict::failed && error && error->code() == ErrorCode::timeout;
  }
  void name_by_settings() {
    trial.name = (form.empty() ? "" : form + "; ") + describe(candidate.settings);
  }

  Candidate candidate;
  bool on_cpu = true;  ///< As the candidate says, which takes parsing.
  Trial trial;         ///< Its verdict is `unfinished` for as long as nothing is wrong with it.
  std::string form;    ///< Its name without its settings.
  int rank = 0;        ///< In a tie, the lower wins.
  /// The entry that it was made from, and the kind of change.
  Entry* parent = nullptr;
  GainSource source = GainSource::options;
  /// For a lower precision: the entry whose accuracy is assessed, which may be itself. All other
  /// settings must give that one's answers.
  Entry* assessed = nullptr;
  Results answers;             ///< Of such an entry, to the checked items.
  std::optional<Proof> proof;  ///< Of such an entry, once it has passed on the held-out inputs.

  bool yardstick =
      false;  ///< Others are measured against it, so it is timed whatever the gate says.
  bool only_timed = false;  ///< It is a yardstick that cannot be the plan.
  bool kept = false;        ///< It stays loaded after a loss, and is restarted after a crash.
  bool started = false;     ///< It has been loaded and checked.
  bool earlier = false;     ///< It is a saved plan.
  bool dormant = false;     ///< Such a plan, that there was no time to compile. It cannot be raced.
  std::optional<Error> error;
};

using Entries = std::vector<Entry*>;

/// Loads entries as far as memory allows, times them, and turns their failures into verdicts.
/// Cancellation is thrown. Nothing runs past the budget, unless the caller says so.
class Field {
 public:
  explicit Field(Tuning& of) : tuning(of) {}

  /// Adds it without loading it.
  Entry& add(std::string form, Candidate candidate, Entry* parent, GainSource source);
  /// The entry for `base` with other settings, which is added if there is none.
  Entry& vary(Entry& base, const Settings& settings, GainSource source);
  [[nodiscard]] Entry* find(Candidate candidate);

  /// Loads and checks the entry, unless it is loaded. Returns whether it can be timed. A first
  /// start may be given the instance to use, and may be allowed to overrun the budget.
  bool start(Entry& entry, std::unique_ptr<Instance> loaded = nullptr, bool overrun = false);
  /// One round. Entries that are not loaded are started first.
  void play(const Entries& entries);
  /// The expected seconds for so many rounds, with any loading.
  [[nodiscard]] double cost(const Entries& entries, int rounds = 1) const;
  /// How many entries like this one may be in a round. A device's memory is scarce.
  [[nodiscard]] std::size_t room_for(const Entry& entry) const;

  /// The speed of `of` over `over`, on the rounds that both ran.
  [[nodiscard]] std::optional<Comparison> compare(const Entry& of, const Entry& over,
                                                  int first_round = 0) const {
    return race_.compare(over, of, first_round);
  }
  /// The same, as all rounds of all entries suggest it. It is for decisions, and not for claims.
  Belief believed(const Entry& of, const Entry& over) {
    beliefs_.learn(race_, entries_);
    return beliefs_.gain(of, over);
  }
  [[nodiscard]] const Race& race() const { return race_; }
  [[nodiscard]] const std::deque<Entry>& entries() const { return entries_; }
  std::deque<Entry>& entries() { return entries_; }

  Tuning& tuning;

 private:
  [[nodiscard]] std::vector<double> work_in_round(const Entries& entries) const;
  [[nodiscard]] Start how_to_start(const Entry& entry) const;
  void make_room(const Entry& newcomer, const Entries& needed);
  void check(Entry& entry, Started& started, const Budget& deadline);
  [[nodiscard]] Judgement judge_answers(Entry& entry, const Answers& answers) const;
  void fail(Entry& entry, const Error& error);

  Race race_;
  Beliefs beliefs_;
  std::deque<Entry> entries_;
  Entries in_round_;
  int restarts_ = 0;
};

}  // namespace ortune
