#include "workflows/bench/bench_host.h"

#include <algorithm>

#include "base/clock.h"
#include "base/platform/system.h"
#include "models/model_files.h"
#include "pipeline/rows.h"
#include "plan/options_json.h"
#include "plan/settings_json.h"
#include "tasks/classify/image_spec.h"

namespace ortune {
namespace {

Json classify_message(const ClassifyOptions& options) {
  return {{"image_size", nullable(options.image_size)},
          {"crop", nullable(options.crop)},
          {"keep_aspect", nullable(options.keep_aspect)},
          {"resample", nullable(options.resample)},
          {"mean", nullable(options.mean)},
          {"deviation", nullable(options.deviation)},
          {"bgr", nullable(options.bgr)}};
}

ClassifyOptions classify_from(const Json& json) {
  using Channels = std::array<double, 3>;
  return {optional_member<int>(json, "image_size"),   optional_member<double>(json, "crop"),
          optional_member<bool>(json, "keep_aspect"), optional_member<Resample>(json, "resample"),
          optional_member<Channels>(json, "mean"),    optional_member<Channels>(json, "deviation"),
          optional_member<bool>(json, "bgr")};
}

}  // namespace

Json start_request(const BenchCase& work, const SessionOptions& session,
                   const BenchOptions& options) {
  return {{"job", to_message(work.job)},
          {"batch", work.batch},
          {"session", to_message(session)},
          {"classify", classify_message(options.work.classify)},
          {"force_batching", options.work.embed.force_batching},
          {"many", options.concurrency > 1}};
}

Configuration BenchHost::load(const Context& context, const Json& request) {
  Job job = job_from(request.at("job"));
  job.embed.force_batching = request.at("force_batching");
  const SessionOptions options = session_options_from(request.at("session"));
  const std::size_t batch = request.at("batch");
  if (job.task == kTensorsTask) {
    const Session session(context, job.model, options,
                          request.at("many") ? Callers::many : Callers::one);
    std::vector<std::size_t> items;
    for (const Tensors& call : job.calls) {
      const std::size_t rows = batch_rows(job.model.info(), call);
      items.push_back(rows > 0 ? rows : batch);
    }
    call_ = [session, items, calls = job.calls](std::size_t number) {
      std::ignore = session.run(calls[number % calls.size()]);
      return items[number % calls.size()];
    };
    return session.configuration();
  }
  if (job.task == kClassifyTask) {
    // The parent has said what is assumed.
    const Context silent(ContextOptions{.log = [](LogLevel, std::string_view) {}});
    const Classifier classifier(
        context, job.model,
        with_assumptions(silent, job.model, classify_from(request.at("classify"))), options);
    call_ = [classifier, batch, images = job.calls](std::size_t number) {
      const auto image = [&](std::size_t i) {
        return images[((number * batch) + i) % images.size()][0].tensor;
      };
      classifier.stream(batch, image, [](std::size_t, const Predictions&) {});
      return batch;
    };
    return classifier.configuration();
  }
  // A call is never longer than the texts.
  for (std::size_t i = 0; job.is_text() && job.texts.size() < batch; ++i) {
    job.texts.push_back(job.texts[i]);
  }
  const std::shared_ptr workload = load_task_workload(context, job, options, batch);
  call_ = [workload, batch](std::size_t number) { return workload->run({number * batch, batch}); };
  return workload->configuration();
}

Json BenchHost::start(const Context& context, const Json& request) {
  const Stopwatch loading;
  const Configuration configuration = load(steps_.attach(quieter(context)), request);
  const double load_seconds = loading.seconds();
  const Stopwatch first;
  if (!request.contains("load_only")) call_(0);
  const double first_seconds = first.seconds();
  wait_until_idle();
  return {{"load", load_seconds},
          {"first", first_seconds},
          {"runtime", configuration.runtime},
          {"providers", configuration.providers},
          {"settings", configuration.settings},
          {"rewrites", describe(configuration.recipe)}};
}

Json BenchHost::run(const Json& request) {
  steps_.start();
  const Round round = generator_.run(call_, request);
  const StepLog::Totals totals = steps_.stop();
  wait_until_idle();
  return {{"round", round}, {"steps", totals.seconds}, {"peak", platform::peak_memory()}};
}

}  // namespace ortune
