#include "tune/survey.h"

#include <algorithm>
#include <bit>

#include "ortune/error.h"
#include "pipeline/rows.h"
#include "tune/tuning.h"

namespace ortune {
namespace {

/// Every candidate repeats the checked items, so they get a small share of the budget.
double seconds_to_check(const Tuning& tuning) { return tuning.budget.seconds() / 200; }

/// How many rows a call should have: as many as there is time for, but at least one for each core,
/// so that every stream gets some.
std::size_t rows_for_a_call(const Tuning& tuning, double row_seconds, std::size_t most) {
  if (tuning.options.goal == Goal::latency) {
    return std::max(1, tuning.options.overrides.batch.value_or(1));
  }
  const double affordable =
      std::min(seconds_to_check(tuning) / 2 / row_seconds, static_cast<double>(most));
  return std::max<std::size_t>(static_cast<std::size_t>(affordable),
                               tuning.environment.machine.cores);
}

/// Cuts the calls to one size, if they have rows and those are independent. What is left over of a
/// call is dropped.
void cut_calls(const Tuning& tuning, Instance& model, const Budget& deadline, Survey& survey) {
  constexpr std::size_t kMostCalls = 32;
  Workload& work = survey.work;
  const std::vector<std::size_t> sizes = rows_of_calls(work);
  if (std::ranges::min(sizes) == 0 || std::ranges::max(sizes) == 1 ||
      !model.has_independent_rows(deadline.timeout())) {
    return;
  }
  const Tensors row = slice_inputs(work.graph(), std::get<Tensors>(work.items[0]), 0, 1);
  const Replies thrice =
      model.answer(std::vector<Item>(3, row), Calls::one_by_one, deadline.timeout());
  const std::size_t rows =
      rows_for_a_call(tuning, std::ranges::min(thrice.seconds),
                      kMostTimedBytes / std::max<std::size_t>(1, memory_of(row)));

  std::vector<Item> calls;
  std::size_t bytes = 0;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    const std::size_t count = std::min(rows, sizes[i]);
    for (std::size_t first = 0;
         first + count <= sizes[i] && calls.size() < kMostCalls && bytes < kMostTimedBytes;
         first += count) {
      bytes += size_of(calls.emplace_back(
          slice_inputs(work.graph(), std::get<Tensors>(work.items[i]), first, count)));
    }
  }
  work.items = survey.checked = calls;
  survey.rows = std::min(rows, sizes[0]);
  if (tuning.options.goal == Goal::throughput) work.rows = rows_of_calls(work);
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

/// `first_seconds` is the time of the first checked item.
void size_rounds(const Tuning& tuning, double first_seconds, Survey& survey) {
  const double budget = tuning.budget.seconds();
  const int cores = tuning.environment.machine.cores;
  Scale& scale = survey.scale;
  if (survey.work.batching() == Batching::tokens) {
    // The usual plain batch, unless the budget would not allow a few of them.
    scale.baseline_seconds = first_seconds;
    scale.least_round_seconds = 4 * cores * scale.slowest_seconds;
    const auto affordable = static_cast<std::size_t>(budget / 10 / scale.baseline_seconds);
    scale.block = std::bit_floor(std::clamp<std::size_t>(affordable, 1, kPlainBatch));
    survey.baseline_batch = std::min(scale.block, scale.items);
  } else if (survey.work.batching() == Batching::steps) {
    scale.block = static_cast<std::size_t>(std::min(cores, 4));
    scale.least_round_seconds = 4 * cores * scale.item_seconds;
  } else if (survey.rows == 0 && cores * scale.item_seconds < budget / 20) {
    scale.block *= static_cast<std::size_t>(cores);  // A call for each of the most streams.
  }
}

Survey survey_once(const Tuning& tuning, const Budget& deadline) {
  const Budget clock = deadline.next(0);
  const bool latency = tuning.options.goal == Goal::latency;
  Survey survey{.baseline = tuning.environment.reference,
                .work = tuning.inputs.timed,
                .checked = tuning.inputs.checked};
  const Batching batching = survey.work.batching();
  const auto model = tuning.runner.load({.task = survey.work.task},
                                        load_options(tuning, survey.baseline), deadline.timeout());
  const Settings& loaded = model->configuration.settings;
  survey.baseline.settings.optimization =
      std::min(survey.baseline.settings.optimization, loaded.optimization);

  if (batching == Batching::rows) cut_calls(tuning, *model, deadline, survey);
  std::vector<double> seconds = take_reference(tuning, *model, deadline, survey);
  if (batching == Batching::tokens) {
    survey.variance = find_variance(tuning, *model, deadline, survey);
  }

  const double first_seconds = seconds[0];
  std::ranges::sort(seconds);
  const double typical = seconds[(seconds.size() - 1) / 2];
  survey.scale = {.items = survey.work.items.size(),
                  .item_seconds = typical,
                  .baseline_seconds = typical,
                  .slowest_seconds = seconds.back()};
  if (batching == Batching::items) {
    // `loaded.batch` is the most that the task stacks. A graph of fixed shape takes just that many.
    const auto most = static_cast<std::size_t>(std::max(1, loaded.batch));
    if (model->has_independent_rows(deadline.timeout())) {
      survey.rows = rows_for_a_call(tuning, typical, most);
    }
    const std::size_t otherwise = latency ? 1 : most;
    survey.scale.block = survey.baseline_batch = survey.rows > 0 ? survey.rows : otherwise;
  }
  if (latency) {
    survey.work.call_size = survey.baseline_batch;
  } else {
    size_rounds(tuning, first_seconds, survey);
  }
  survey.scale.start_seconds = clock.spent();
  return survey;
}

}  // namespace

Survey run_survey(const Tuning& tuning, const Budget& deadline) {
  try {
    return survey_once(tuning, deadline);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::crashed) throw;
  }
  return survey_once(tuning, deadline);  // It may have been killed from outside.
}

}  // namespace ortune
