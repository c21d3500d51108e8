#include "tune/field.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "tune/turns.h"

namespace ortune {
namespace {

/// The most that one step may overrun the budget by.
constexpr double kLongestOverrun = 600;
constexpr std::size_t kMostOnDevice = 2;

int last_round_of(const Entry* entry) {
  return entry->rounds.empty() ? INT_MAX : entry->rounds.rbegin()->first;
}

}  // namespace

Entry& Field::add(std::string form, Candidate candidate, Entry* parent, GainSource source) {
  Entry& entry = entries_.emplace_back();
  candidate.keep_graph = true;
  entry.trial = trial_of(form, candidate);
  entry.on_cpu = candidate.is_on_cpu();
  entry.candidate = std::move(candidate);
  entry.form = std::move(form);
  entry.rank = static_cast<int>(entries_.size());
  entry.parent = parent;
  entry.source = source;
  entry.pace = parent != nullptr ? parent->pace : tuning.survey.pace;
  return entry;
}

Entry& Field::vary(Entry& base, const Settings& settings, GainSource source) {
  Candidate candidate = base.candidate;
  candidate.settings = settings;
  if (Entry* known = find(candidate); known != nullptr && known->assessed == base.assessed) {
    return *known;
  }
  Entry& entry = add(base.form, std::move(candidate), &base, source);
  entry.name_by_settings();
  entry.assessed = base.assessed;
  return entry;
}

Entry* Field::find(Candidate candidate) {
  candidate.keep_graph = true;
  const auto found = std::ranges::find(entries_, candidate, &Entry::candidate);
  return found == entries_.end() ? nullptr : &*found;
}

std::size_t Field::room_for(const Entry& entry) const {
  constexpr std::uint64_t kOverhead = std::uint64_t{200} << 20U;
  if (entry.candidate.uses_accelerator()) return kMostOnDevice;
  const std::uint64_t each = (3 * tuning.task().model().info().bytes) + kOverhead;
  return std::clamp<std::uint64_t>(tuning.environment.memory / each, 3, 10);
}

// Unloads those that ran longest ago.
void Field::make_room(const Entry& newcomer, const Entries& needed) {
  const bool on_device = newcomer.candidate.uses_accelerator();
  Entries loaded;
  for (Entry& entry : entries_) {
    if (entry.instance && entry.candidate.uses_accelerator() == on_device) loaded.push_back(&entry);
  }
  std::ranges::sort(loaded, {}, last_round_of);
  std::size_t count = loaded.size();
  for (Entry* entry : loaded) {
    if (count < room_for(newcomer) || std::ranges::count(needed, entry) > 0) continue;
    entry->instance.reset();
    --count;
  }
}

Start Field::how_to_start(const Entry& entry) const {
  const Survey& survey = tuning.survey;
  Start how{survey.work, survey.checked};
  how.new_provider = !entry.started && entry.source == GainSource::provider;
  // Other settings of a graph that has passed need only give the right answers in their batches.
  how.also_alone = !entry.started && !entry.yardstick && entry.assessed == nullptr &&
                   (entry.parent == nullptr || entry.form != entry.parent->form);
  if (entry.candidate.settings == survey.baseline.settings && entry.yardstick) {
    // It would pad every checked text to the longest.
    how.checked = first_few(how.checked, how.work.batching() == Batching::tokens ? 2 : 1);
    if (how.work.batching() != Batching::rows) how.work.call_size = survey.baseline_batch;
  }
  if (entry.started) how.checked = first_few(how.checked, 1);  // It only has to warm up again.
  return how;
}

bool Field::start(Entry& entry, std::unique_ptr<Instance> loaded, bool overrun) {
  if (entry.instance || entry.has_failed() || entry.dormant) return entry.instance != nullptr;
  const Budget& budget = tuning.budget;
  budget.status().current = entry.trial.name;
  // A graph is rewritten when it is first loaded, and that is no hang.
  const double expected = tuning.survey.start_seconds * (entry.candidate.rewrites.empty() ? 1 : 4);
  const auto deadline = [&] {
    return budget.next(overrun ? kLongestOverrun : std::min(3 + (8 * expected), budget.left()));
  };
  try {
    make_room(entry, in_round_);
    const Start how = how_to_start(entry);
    Started started{std::move(loaded)};
    if (started.instance) {
      started.answers.batched =
          started.instance->answer(how.checked, Calls::as_timed, deadline().timeout()).answers;
    } else {
      started = start_trial(tuning, entry.candidate, how, deadline());
    }
    if (!entry.started) check(entry, started, deadline());
    if (!entry.has_failed()) entry.instance = std::move(started.instance);
  } catch (const Error& error) {
    fail(entry, error);
  }
  return entry.instance != nullptr;
}

void Field::check(Entry& entry, Started& started, const Budget& deadline) {
  const Judgement judgement = judge_answers(entry, started.answers);
  Trial& trial = entry.trial;
  if (entry.assessed == nullptr) trial.relative_error = judgement.relative_error;
  Verdict verdict = Verdict::inaccurate;
  trial.detail = judgement.failure;
  if (trial.detail.empty() && !entry.only_timed) {
    verdict = Verdict::over_limit;
    trial.detail = over_limits(tuning, *started.instance, deadline);
  }
  if (!trial.detail.empty()) {
    entry.only_timed = entry.yardstick;
    if (!entry.yardstick) trial.verdict = verdict;
  }
  if (entry.source == GainSource::provider && !entry.has_failed()) {
    // It may be a hundred times slower than its parent, so its pace is first taken on very little.
    const Turn turn = turn_for(tuning, {}, 0, 0);
    entry.pace = started.instance->time(turn.load, tuning.budget.timeout()).seconds / turn.work;
  }
  entry.started = true;
}

Judgement Field::judge_answers(Entry& entry, const Answers& answers) const {
  if (entry.assessed == nullptr) return judge_exact(tuning, answers);
  Results& first = entry.assessed->answers;
  if (first.empty()) first = answers.batched;
  Judgement judgement = judge_outputs(first, answers.batched);
  if (!judgement.failure.empty()) return judgement;
  const double cosine = invariance({.batched = answers.batched, .alone = first});
  if (cosine < tuning.options.gate.min_invariance) {
    judgement.failure =
        fmt::format("its answers agree only to cosine {:.4f} with those that were checked", cosine);
  }
  return judgement;
}

void Field::fail(Entry& entry, const Error& error) {
  constexpr int kMostRestarts = 2;
  entry.instance.reset();
  if (error.code() == ErrorCode::cancelled) throw Error(error);
  entry.error = error;
  const bool late = error.code() == ErrorCode::timeout;
  if (late && tuning.budget.left() < 1e-6) {
    tuning.cut_short = true;
    entry.trial.detail = "the budget ran out";
    return;
  }
  if (late && entry.earlier && !entry.started && !entry.on_cpu) {
    entry.dormant = true;
    entry.trial.detail = error.cause();
    return;
  }
  const Trial before = entry.trial;
  record_failure(entry.trial, error);
  if (late) entry.trial.verdict = Verdict::hung;
  if (late && !entry.started && !entry.on_cpu) entry.trial.verdict = Verdict::failed;

  // It may have been killed from outside. The failure stays as a row of its own.
  if (entry.kept && (late || error.code() == ErrorCode::crashed) && ++restarts_ <= kMostRestarts) {
    entries_.emplace_back().trial = std::exchange(entry.trial, before);
  }
}

// Texts and clips differ in cost, so all get the same ones, unless that would take far longer than
// an entry needs.
std::vector<double> Field::work_in_round(const Entries& entries) const {
  std::vector<double> work;
  for (const Entry* entry : entries) {
    work.push_back(usual_work(tuning, entry->candidate.settings, entry->pace));
  }
  const double common = std::ranges::max(work);
  const Batching batching = tuning.survey.work.batching();
  const double stretch = batching == Batching::tokens || batching == Batching::steps ? 2 : 1;
  for (std::size_t i = 0; i < work.size(); ++i) {
    const Entry& entry = *entries[i];
    work[i] = std::min({common, stretch * work[i], longest_turn(tuning) / entry.pace});
    // Its padding can make plain ONNX Runtime any number of times slower than expected.
    if (entry.rounds.empty() && entry.candidate.settings == tuning.survey.baseline.settings) {
      work[i] = 0;
    }
  }
  return work;
}

double Field::cost(const Entries& entries, int rounds) const {
  const std::vector<double> work = work_in_round(entries);
  double seconds = 0;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const Entry& entry = *entries[i];
    if (entry.dormant) return INFINITY;
    const double turn =
        std::max(work[i], least_work(tuning, entry.candidate.settings)) * entry.pace;
    seconds += rounds * (turn + kPause);
    if (!entry.instance && entry.on_cpu) seconds += tuning.survey.start_seconds;
  }
  return seconds;
}

void Field::play(const Entries& entries) {
  in_round_ = entries;
  for (Entry* entry : entries) start(*entry);
  in_round_.clear();
  const std::vector<double> work = work_in_round(entries);
  const auto place_of = [&](const Entrant& entrant) {
    return std::ranges::find(entries, &entrant) - entries.begin();
  };
  const auto turn_of = [&](const Entrant& entrant, std::size_t first) {
    const Entry& entry = *entries[place_of(entrant)];
    const Survey& survey = tuning.survey;
    tuning.budget.status().current = entry.trial.name;
    Turn turn = turn_for(tuning, entry.candidate.settings, work[place_of(entrant)], first);
    // A turn may hold nothing but the slowest kind of item, and that is no hang.
    const std::size_t items = survey.work.batching() == Batching::tokens ? turn.load.items : 1;
    // Before its first round, its pace is only a guess.
    const double slowest = survey.slowest_seconds * std::max(1.0, entry.pace / survey.pace) *
                           static_cast<double>(items) * (entry.rounds.empty() ? 10 : 1);
    turn.timeout =
        std::min(2 + (10 * turn.work * entry.pace) + (2 * slowest), tuning.budget.timeout());
    return turn;
  };
  race_.play({entries.begin(), entries.end()}, turn_of, [&](Entrant& entrant, const Error& error) {
    fail(*entries[place_of(entrant)], error);
  });
}

}  // namespace ortune
