#include "tune/precision/trials.h"

#include <utility>

#include "base/json.h"
#include "models/variants.h"
#include "pipeline/rows.h"
#include "plan/recipe.h"
#include "tune/precision/mixed.h"

namespace ortune {
namespace {

Candidate up_to(Candidate candidate, std::size_t last_rewrite) {
  candidate.rewrites.resize(last_rewrite + 1);
  return candidate;
}

}  // namespace

Started PrecisionTrials::start(const Candidate& candidate, std::span<const Item> checked,
                               const Budget& deadline) {
  last_instance_.reset();
  return start_trial(tuning_, candidate, {tuning_.survey.work, checked}, deadline);
}

Results PrecisionTrials::by_item(const ItemSet& set, Results answers) const {
  if (!split_.by_row) return answers;
  Results rows;
  for (std::size_t i = 0; i < answers.size(); ++i) {
    const std::size_t count =
        batch_rows(tuning_.survey.work.graph(), std::get<Tensors>(set.items[i]));
    for (std::size_t row = 0; row < count; ++row) rows.push_back(slice_outputs(answers[i], row, 1));
  }
  return rows;
}

void PrecisionTrials::take_reference(const ItemSet& set, const Budget& deadline) {
  if (references_.contains(&set)) return;
  Candidate plain = tuning_.survey.baseline;
  Settings& settings = plain.settings;
  settings.streams = settings.threads =
      tuning_.options.overrides.threads.value_or(tuning_.environment.machine.cores);
  settings.batch = tuning_.survey.work.batching() == Batching::rows && !split_.by_row ? 0 : 1;

  const Results answers = start(plain, set.items, deadline).answers.batched;
  const std::string failure = judge_finite(answers).failure;
  if (!failure.empty()) throw Error(ErrorCode::invalid_input, "there is no reference", failure);
  references_[&set] = by_item(set, answers);
}

LayerErrors PrecisionTrials::prepare(Candidate& candidate, bool calibrate, const Budget& deadline) {
  for (Rewrite& rewrite : candidate.rewrites) {
    Json parameters = rewrite.name == kVariant ? parse_json(rewrite.parameters) : Json();
    if (parameters.is_null() || parameters.contains("digest")) continue;
    const Budget download = deadline.next(0);
    parameters["digest"] =
        open_variant(tuning_.context, tuning_.task().model(), parameters.at("module")).digest();
    download.refund(download.spent());
    rewrite.parameters = dump_json(parameters);
  }
  if (!calibrate) return {};
  LayerErrors errors;
  for (const std::size_t index : calibrated_in(candidate)) {
    const GraphRun run = graph_run(tuning_, up_to(candidate, index), split_.calibration);
    Calibrated result = tuning_.runner.calibrate(run, deadline.timeout());
    candidate.rewrites[index].parameters = std::move(result.parameters);
    // Without such layers, it is the same as the offer that lacks this rewrite.
    if (result.errors.empty() && index + 1 == candidate.rewrites.size()) return {};
    errors.merge(result.errors);
  }
  return errors;
}

LayerErrors PrecisionTrials::measure_layers(const Candidate& candidate,
                                            const Budget& deadline) try {
  constexpr std::size_t kEnoughItems = 16;
  const std::vector<std::size_t> calibrated = calibrated_in(candidate);
  if (calibrated.empty() || candidate.rewrites[calibrated[0]].name != "int8") return {};
  const auto items = first_few(split_.calibration, kEnoughItems);
  const GraphRun run = graph_run(tuning_, up_to(candidate, calibrated[0]), items);
  return tuning_.runner.measure_layers(run, deadline.timeout());
} catch (const Error& error) {
  if (error.code() == ErrorCode::cancelled) throw;
  return {};
}

Assessment PrecisionTrials::assess(Candidate candidate, const ItemSet& set,
                                   const Budget& deadline) {
  take_reference(set, deadline);
  candidate.keep_graph = false;
  Started started = start(candidate, set.items, deadline);
  Answers answers{by_item(set, started.answers.batched), started.answers.alone};
  if (split_.by_row) {
    const Item row =
        slice_inputs(tuning_.survey.work.graph(), std::get<Tensors>(set.items[0]), 0, 1);
    answers.alone =
        started.instance->answer({&row, 1}, Calls::as_timed, deadline.timeout()).answers;
  }
  Assessment assessment = assess_answers(tuning_.task(), set.items, references_.at(&set), answers,
                                         tuning_.options.measure);
  if (assessment.broken.empty()) {
    last_ = std::move(candidate);
    last_instance_ = std::move(started.instance);
  } else {
    assessment.broken +=
        where_non_finite(tuning_, candidate, set.items, started.answers.batched, deadline);
  }
  return assessment;
}

std::unique_ptr<Instance> PrecisionTrials::release(Candidate candidate) {
  candidate.keep_graph = false;
  std::unique_ptr<Instance> instance = std::move(last_instance_);
  return candidate == last_ ? std::move(instance) : nullptr;
}

}  // namespace ortune
