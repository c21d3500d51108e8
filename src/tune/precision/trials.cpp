#include "tune/precision/trials.h"

#include <utility>

#include "base/json.h"
#include "models/variants.h"
#include "pipeline/rows.h"
#include "plan/recipe.h"

namespace ortune {

Started PrecisionTrials::start(const Candidate& candidate, std::span<const Item> checked,
                               const Budget& deadline) {
  last_instance_.reset();
  return start_trial(tuning_, candidate, {tuning_.survey.work, checked}, deadline);
}

Results PrecisionTrials::by_item(const ItemSet& set, Results answers) const {
  if (!setup_.split.by_row) return answers;
  Results rows;
  for (std::size_t i = 0; i < answers.size(); ++i) {
    const std::size_t count =
        batch_rows(tuning_.survey.work.graph(), std::get<Tensors>(set.items[i]));
    for (std::size_t row = 0; row < count; ++row) rows.push_back(slice_outputs(answers[i], row, 1));
  }
  return rows;
}

double PrecisionTrials::take_reference(const Budget& deadline) {
  const Split& split = setup_.split;
  Candidate plain = tuning_.survey.baseline;
  Settings& settings = plain.settings;
  settings.streams = settings.threads =
      tuning_.options.overrides.threads.value_or(tuning_.environment.machine.cores);
  settings.batch = tuning_.survey.work.batching() == Batching::rows && !split.by_row ? 0 : 1;

  const auto keep = [&](const ItemSet& set, const Results& answers) {
    const std::string failure = judge_finite(answers).failure;
    if (!failure.empty()) throw Error(ErrorCode::invalid_input, "there is no reference", failure);
    references_[&set] = by_item(set, answers);
  };
  const Budget clock = deadline.next(0);
  const Started started = start(plain, split.held_out.items, deadline);
  const double seconds = clock.spent();
  keep(split.held_out, started.answers.batched);
  keep(split.choosing,
       started.instance->answer(split.choosing.items, Calls::as_timed, deadline.timeout()).answers);
  return seconds;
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
  const GraphRun run = graph_run(tuning_, candidate, setup_.split.calibration);
  Calibrated result = tuning_.runner.calibrate(run, deadline.timeout());
  candidate.rewrites.back().parameters = std::move(result.parameters);
  return result.errors;
}

LayerErrors PrecisionTrials::measure_layers(const Candidate& candidate,
                                            const Budget& deadline) try {
  constexpr std::size_t kEnoughItems = 24;
  if (candidate.rewrites.back().name != "int8") return {};
  const auto items = first_few(setup_.split.calibration, kEnoughItems);
  const GraphRun run = graph_run(tuning_, candidate, items);
  return tuning_.runner.measure_layers(run, deadline.timeout());
} catch (const Error& error) {
  if (error.code() == ErrorCode::cancelled) throw;
  return {};
}

Assessment PrecisionTrials::assess(const Candidate& candidate, const ItemSet& set,
                                   const Budget& deadline) {
  Started started = start(candidate, set.items, deadline);
  Answers answers{by_item(set, started.answers.batched), started.answers.alone};
  if (setup_.split.by_row) {
    const Item row =
        slice_inputs(tuning_.survey.work.graph(), std::get<Tensors>(set.items[0]), 0, 1);
    answers.alone =
        started.instance->answer({&row, 1}, Calls::as_timed, deadline.timeout()).answers;
  }
  Assessment assessment =
      assess_answers(tuning_.task(), references_.at(&set), answers, tuning_.options.measure);
  if (assessment.broken.empty()) {
    last_ = candidate;
    last_instance_ = std::move(started.instance);
  } else {
    assessment.broken +=
        where_non_finite(tuning_, candidate, set.items, started.answers.batched, deadline);
  }
  return assessment;
}

std::optional<Comparison> PrecisionTrials::time(const Candidate& candidate,
                                                const Budget& deadline) {
  const Survey& survey = tuning_.survey;
  const auto warm_up = std::span(survey.checked).first(1);
  Entrant challenger{last_instance_ && last_ == candidate
                         ? std::move(last_instance_)
                         : start(candidate, warm_up, deadline).instance};
  const std::string miss =
      setup_.check_limits ? over_limits(tuning_, *challenger.instance, deadline) : "";
  if (!miss.empty()) throw Error(ErrorCode::over_limit, "it is over a limit", miss);

  // If the duel throws, either process may be at fault, so both are dropped.
  Entrant leader = std::move(exact_);
  if (!leader.instance) {
    Candidate exact = setup_.exact;
    exact.keep_graph = true;
    leader.instance = start(exact, warm_up, deadline).instance;
  }
  const std::size_t least =
      survey.rows > 0 ? survey.scale.block : 2 * static_cast<std::size_t>(setup_.settings.streams);
  const Budget hurry = deadline.next(deadline.left() / 2);
  const auto result = race_.duel(leader, challenger, {least, setup_.budget, hurry, deadline});
  exact_ = std::move(leader);
  return result;
}

}  // namespace ortune
