#include "ortune/explain.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/channel.h"
#include "base/named.h"
#include "base/worker_client.h"
#include "engine/signature.h"
#include "models/bundle_format.h"
#include "models/model_files.h"
#include "plan/recipe.h"
#include "plan/settings_json.h"
#include "tasks/classify/task.h"
#include "tasks/detect.h"
#include "tasks/loading.h"
#include "tasks/tensors/task.h"
#include "tasks/text/task.h"
#include "tasks/transcribe/task.h"
#include "workflows/explain_host.h"
#include "workflows/placement.h"

namespace ortune {
namespace {

void add_notes(const Providers& providers, Placement& placement) {
  const ProviderChoice& first = providers.front();
  if (first.is_accelerator() && !first.spec->compiles) {
    placement.notes.emplace_back(
        "A device works on after a node has returned, so its time shows in copies and outside the "
        "nodes, and not by operator.");
  }
  if (first.spec == &kOpenVino &&
      first.value_of(Role::device_kind).find(':') != std::string::npos) {
    placement.notes.emplace_back(
        "With a list of devices, OpenVINO may use the CPU without ONNX Runtime seeing it.");
  }
  if (first.spec == &kCoreMl && placement.compute_plan.empty()) {
    placement.notes.emplace_back(
        "CoreML logged no compute plan; that needs macOS 14.4, MLProgram and ONNX Runtime 1.21.");
  }
}

/// What is explained: one graph of a task, on one call.
struct Subject {
  Model planned;  ///< The graph that the plan is found by.
  GraphUse task;
  Tensors inputs;
  std::string module;  ///< As in Rewrite.
};

Subject speech_subject(const Model& model, const SpeechSpec& spec, const ExplainOptions& options) {
  const bool decodes = find_named(model.info().inputs, "input_ids") != nullptr;
  const auto clip = options.clips && !decodes ? options.clips() : std::nullopt;
  return {decodes ? spec.modules.encoder : model, speech_task(spec),
          clip ? feed_audio(spec, clip->data<float>()) : sample_inputs(spec, model),
          decodes ? "decoder" : "encoder"};
}

Subject subject_of(const Model& model, const Detection& found, const ExplainOptions& options) {
  constexpr std::size_t kMostTexts = 8;
  if (found.speech) return speech_subject(model, *found.speech, options);
  if (found.image) {
    const auto image = options.images ? options.images() : std::nullopt;
    return {model, image_task(*found.image),
            feed_image(*found.image, image ? *image : generate_image(0))};
  }
  const GraphUse task =
      found.text ? text_task(*found.text) : tensors_task(model, options.session.ranges);
  if (found.text && !options.texts.empty()) {
    const auto texts = std::span(options.texts).first(std::min(kMostTexts, options.texts.size()));
    return {model, task,
            feed_texts(*found.text, texts, options.query.value_or(query_like(texts[0])))};
  }
  return {model, task, options.calls.empty() ? task.sample() : options.calls[0]};
}

}  // namespace

Placement explain(const Context& ambient, const Model& given, const ExplainOptions& options) {
  const Context context = context_for(ambient, given);
  const Model model = with_fixed_dimensions(given, options.session.ranges);
  const Detection found = detect_task(context, model, TaskHints::of(options));
  const Subject subject = subject_of(model, found, options);
  const Tensors& inputs = subject.inputs;
  check_inputs(model.info(), inputs);

  Placement placement;
  with_fallback(
      context, subject.planned, subject.task, options.session, [&](Configured configured) {
        const Providers providers = parse_providers(configured.configuration.providers);
        ShapeRanges ranges = options.session.ranges;
        Settings settings = configured.configuration.settings;
        if (found.text) add_text_ranges(model, *found.text, providers, ranges);
        if (found.image) adjust_for_images(model, *found.image, settings, ranges, providers);
        const std::vector<Rewrite> rewrites =
            with_promises(of_module(configured.configuration.recipe.rewrites, subject.module),
                          subject.task.promises);
        settings.streams = 1;  // One call is made at a time, so it gets all of the threads.
        const Json reply = WorkerClient(context).call(
            kExplain, {{"model", to_message(model)},
                       {"runtime", configured.runtime.path().string()},
                       {"providers", texts_of(providers)},
                       {"settings", settings},
                       {"rewrites", rewrites},
                       {"ranges", ranges},
                       {"cache", options.session.cache.value_or(true)},
                       {"calls", to_message(std::vector<Tensors>{inputs})}});
        if (reply.contains("failed")) {
          const Error error = error_from(reply.at("error"));
          throw ProviderError({.spec = &find_provider(reply.at("failed").get<std::string>())},
                              error.message(), error.cause(), error.hint());
        }
        placement = make_placement(reply, providers, Ranges::resolve(model.info(), {}).open);
        placement.configuration = std::move(configured.configuration);
        add_notes(providers, placement);
      });
  placement.inputs = describe(inputs);
  return placement;
}

}  // namespace ortune
