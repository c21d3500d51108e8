#include "ortune/explain.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/channel.h"
#include "base/worker_client.h"
#include "models/model_files.h"
#include "session/settings_json.h"
#include "session/signature.h"
#include "tasks/loading.h"
#include "tasks/tensors/task.h"
#include "tasks/text/detect.h"
#include "tasks/text/task.h"
#include "workflows/explain_host.h"
#include "workflows/placement.h"

namespace ortune {
namespace {

std::string shapes_text(const Tensors& inputs) {
  std::vector<std::string> parts;
  for (const auto& [name, tensor] : inputs) {
    parts.push_back(fmt::format("{} {}", name, to_string(tensor.shape())));
  }
  return fmt::to_string(fmt::join(parts, ", "));
}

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

}  // namespace

Placement explain(const Context& context, const Model& given, const ExplainOptions& options) {
  constexpr std::size_t kMostTexts = 8;
  const Model model = with_fixed_dimensions(given, options.session.ranges);
  const auto spec = detect_task(context, model,
                                {options.task, options.embed, !options.texts.empty(),
                                 !options.calls.empty(), options.query.has_value()})
                        .spec;
  const Task task = spec ? text_task(*spec) : tensors_task(model, options.session.ranges);
  Tensors inputs = options.calls.empty() ? Tensors() : options.calls[0];
  if (spec && !options.texts.empty()) {
    inputs = feed_texts(*spec,
                        std::span(options.texts).first(std::min(kMostTexts, options.texts.size())),
                        options.query.value_or(query_like(options.texts[0])));
  }
  if (options.texts.empty() && options.calls.empty()) inputs = task.sample();
  check_inputs(model.info(), inputs);

  Placement placement;
  with_fallback(context, model, task, options.session, [&](Configured configured) {
    const Providers providers = parse_providers(configured.configuration.providers);
    ShapeRanges ranges = options.session.ranges;
    if (spec) add_text_ranges(model, *spec, providers, ranges);
    Settings settings = configured.configuration.settings;
    settings.streams = 1;  // One call is made at a time, so it gets all of the threads.
    const Json reply =
        WorkerClient(context).call(kExplain, {{"model", to_message(model)},
                                              {"runtime", configured.runtime.path().string()},
                                              {"providers", texts_of(providers)},
                                              {"settings", settings},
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
  placement.inputs = shapes_text(inputs);
  return placement;
}

}  // namespace ortune
