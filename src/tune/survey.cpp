#include "tune/survey.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "ortune/error.h"
#include "pipeline/rows.h"
#include "tune/tuning.h"

namespace ortune {
namespace {

/// Every candidate repeats the checked items, so they get a small share of the budget.
double seconds_to_check(const Tuning& tuning) { return tuning.budget.seconds() / 200; }

/// As many of `most` rows as take about `seconds`, but at least one for each core.
std::size_t rows_within(const Tuning& tuning, double seconds, double row_seconds,
                        std::size_t most) {
  const double affordable =
      std::max<double>(seconds / row_seconds, tuning.environment.machine.cores);
  return affordable >= static_cast<double>(most)
             ? most
             : std::max<std::size_t>(std::bit_floor(static_cast<std::size_t>(affordable)),
                                     tuning.environment.machine.cores);
}

std::size_t rows_for_latency(const Tuning& tuning) {
  return std::max(1, tuning.options.overrides.batch.value_or(1));
}

/// Pieces of the calls, of `rows` rows or of a whole call. What is left over of a call is dropped.
std::vector<Item> pieces_of(const Workload& work, std::size_t rows, std::size_t most_a_call) {
  constexpr std::size_t kMostPieces = 64;
  const std::vector<std::size_t> sizes = rows_of_calls(work);
  std::vector<Item> pieces;
  std::size_t bytes = 0;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    const std::size_t count = std::min(rows, sizes[i]);
    for (std::size_t piece = 0; piece < std::min(most_a_call, sizes[i] / count) &&
                                pieces.size() < kMostPieces && bytes < kMostTimedBytes;
         ++piece) {
      bytes += size_of(pieces.emplace_back(
          slice_inputs(work.graph(), std::get<Tensors>(work.items[i]), piece * count, count)));
    }
  }
  return pieces;
}

/// If the calls have independent rows, makes short ones to check, and long ones to time.
void cut_calls(const Tuning& tuning, Instance& model, const Budget& deadline, Survey& survey) {
  constexpr std::size_t kGeneratedRows = 256;
  Workload& work = survey.work;
  const std::vector<std::size_t> sizes = rows_of_calls(work);
  if (std::ranges::min(sizes) == 0 || std::ranges::max(sizes) == 1 ||
      !model.has_independent_rows(deadline.timeout())) {
    return;
  }
  if (tuning.options.goal == Goal::latency) {
    work.items = survey.checked = pieces_of(work, rows_for_latency(tuning), SIZE_MAX);
    survey.rows = std::min(rows_for_latency(tuning), sizes[0]);
    return;
  }
  const Tensors row = slice_inputs(work.graph(), std::get<Tensors>(work.items[0]), 0, 1);
  const double row_seconds = std::ranges::min(
      model.answer(std::vector<Item>(3, row), Calls::one_by_one, deadline.timeout()).seconds);
  const std::size_t most = std::max<std::size_t>(
      tuning.environment.machine.cores, kMostTimedBytes / std::max<std::size_t>(1, memory_of(row)));
  survey.checked = pieces_of(
      work, rows_within(tuning, seconds_to_check(tuning) / 2, row_seconds, most), SIZE_MAX);

  // Nothing says how large the user's calls are, so large batches get their chance.
  if (tuning.inputs.generated && tuning.options.shapes.empty() && tuning.options.ranges.empty()) {
    work.items[0] =
        with_rows(work.graph(), std::get<Tensors>(work.items[0]), std::min(most, kGeneratedRows));
  }
  work.items = pieces_of(work, most, 1);
  work.rows = rows_of_calls(work);
  survey.rows = std::ranges::max(work.rows);
}

std::vector<double> sizes_of(const Survey& survey, std::span<const Item> items) {
  const Workload& work = survey.work;
  std::vector<std::size_t> sizes(items.size(), 1);
  if (work.batching() == Batching::tokens) sizes = lengths_of(*work.task, items);
  if (!work.rows.empty()) sizes = rows_of_calls({work.task, {items.begin(), items.end()}});
  return {sizes.begin(), sizes.end()};
}

/// Runs the checked items one by one while there is time, and drops the rest. Returns their times.
std::vector<double> take_reference(const Tuning& tuning, Instance& model, const Budget& deadline,
                                   Survey& survey) {
  constexpr std::size_t kMostCheckedCalls = 8;
  const Batching batching = survey.work.batching();
  const auto answer = [&](std::size_t i) {
    return model.answer(std::span(survey.checked).subspan(i, 1), Calls::one_by_one,
                        deadline.timeout());
  };
  const Tensors warm_up = answer(0).answers[0];

  const std::size_t least =
      batching == Batching::tokens || batching == Batching::items ? kPaddedTexts : 1;
  const std::size_t most = batching == Batching::rows ? kMostCheckedCalls : SIZE_MAX;
  std::vector<double> seconds;
  double total = 0;
  for (std::size_t i = 0; i < std::min(most, survey.checked.size()); ++i) {
    if (i >= least && total > seconds_to_check(tuning)) break;
    Replies replies = answer(i);
    survey.reference.push_back(std::move(replies.answers[0]));
    total += seconds.emplace_back(replies.seconds[0]);
  }
  survey.checked.resize(seconds.size());
  survey.random = !judge({}, {warm_up}, {.batched = {survey.reference[0]}}).failure.empty();
  return seconds;
}

/// Whether the model as given may be batched. A candidate's own check cannot settle that: with many
/// streams, its few checked texts may each get a batch to themselves.
std::string find_variance(const Tuning& tuning, Instance& model, const Budget& deadline,
                          const Survey& survey) {
  const auto few = first_few(survey.checked, kPaddedTexts);
  Answers answers{model.answer(few, Calls::as_timed, deadline.timeout()).answers, survey.reference};
  answers.alone.resize(few.size());
  if (survey.random) return judge_finite(answers.batched).failure;
  return judge(tuning.options.gate, answers.alone, answers).failure;
}

/// The usual plain batch, unless the budget would not allow a few of them. `first_seconds` is the
/// time of the first checked item.
std::size_t plain_batch(const Tuning& tuning, const Survey& survey, double first_seconds) {
  const double seconds = tuning.budget.seconds() / 15;
  if (survey.work.batching() == Batching::tokens) {
    const auto affordable = static_cast<std::size_t>(std::min(seconds / first_seconds, 1e6));
    return std::min(std::bit_floor(std::clamp<std::size_t>(affordable, 1, kPlainBatch)),
                    survey.work.items.size());
  }
  return survey.rows == 0 ? 1 : rows_within(tuning, seconds / 4, survey.pace, survey.rows);
}

Survey survey_once(const Tuning& tuning, const Budget& deadline) {
  constexpr std::size_t kMostStacked = 256;
  const Budget clock = deadline.next(0);
  const bool latency = tuning.options.goal == Goal::latency;
  Survey survey{.baseline = tuning.environment.reference,
                .work = tuning.inputs.timed,
                .checked = tuning.inputs.checked};
  const Batching batching = survey.work.batching();
  const auto model = tuning.runner.load({.task = survey.work.task},
                                        load_options(tuning, survey.baseline), deadline.timeout());
  const double load_seconds = clock.spent();
  const Settings& loaded = model->configuration.settings;
  survey.baseline.settings.optimization =
      std::min(survey.baseline.settings.optimization, loaded.optimization);

  if (batching == Batching::rows) cut_calls(tuning, *model, deadline, survey);
  const std::vector<double> seconds = take_reference(tuning, *model, deadline, survey);
  if (batching == Batching::tokens) {
    survey.variance = find_variance(tuning, *model, deadline, survey);
  }

  const auto sum = [](const std::vector<double>& all) {
    return std::reduce(all.begin(), all.end());
  };
  survey.sizes = sizes_of(survey, survey.work.items);
  survey.mean_size = sum(survey.sizes) / static_cast<double>(survey.sizes.size());
  survey.pace = sum(seconds) / sum(sizes_of(survey, survey.checked));
  survey.slowest_seconds = std::ranges::max(seconds);

  if (batching == Batching::items && model->has_independent_rows(deadline.timeout())) {
    survey.rows = latency ? rows_for_latency(tuning) : kMostStacked;
  }
  if (latency) {
    if (batching == Batching::items) survey.baseline_batch = std::max<std::size_t>(1, survey.rows);
    survey.work.call_size = survey.baseline_batch;
  } else {
    survey.baseline_batch = plain_batch(tuning, survey, seconds[0]);
    if (batching == Batching::items) {
      // `loaded.batch` is the most that the task stacks. A graph of fixed shape takes that many.
      const auto most = static_cast<std::size_t>(std::max(1, loaded.batch));
      survey.baseline_batch = survey.rows > 0 ? std::min(survey.baseline_batch, most) : most;
    }
  }
  survey.start_seconds = load_seconds + sum(seconds);
  return survey;
}

}  // namespace

std::vector<std::size_t> lengths_of(const Task& task, std::span<const Item> texts) {
  std::vector<std::size_t> lengths;
  for (const Item& text : texts) {
    lengths.push_back(task.feed(task.model(), {&text, 1})[0].tensor.shape()[1]);
  }
  return lengths;
}

Survey run_survey(const Tuning& tuning, const Budget& deadline) {
  try {
    return survey_once(tuning, deadline);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::crashed) throw;
  }
  return survey_once(tuning, deadline);  // It may have been killed from outside.
}

}  // namespace ortune
