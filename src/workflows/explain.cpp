#include "workflows/explain.h"

#include <algorithm>
#include <cmath>

#include "base/named.h"
#include "engine/signature.h"
#include "measure/runner.h"
#include "models/bundle_format.h"
#include "plan/recipe.h"
#include "tasks/loading.h"
#include "workflows/by_name.h"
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

/// Adds what `check` reports of the graph that runs.
void add_check(const Context& context, GraphRun run, const Rewrite& check, Placement& placement) {
  std::vector<Rewrite>& rewrites = run.candidate.rewrites;
  if (find_named(rewrites, check.name) != nullptr) return;
  rewrites.push_back(check);
  for (FusionReport& report : child_runner(context)->report_fusion(run, INFINITY)) {
    if (report.rewrite == check.name) placement.fusion.push_back(std::move(report));
  }
}

/// The most items in the call that is profiled.
std::size_t items_to_profile(const Task& task) {
  return task.spec().batching == Batching::tokens ? 8 : 1;
}

std::string role_of(const Task& task, const Model& model) {
  const std::vector<Module> modules = task.modules();
  const auto found = std::ranges::find_if(
      modules, [&](const Module& each) { return each.model.module() == model.module(); });
  return (found == modules.end() ? modules.front() : *found).role;
}

}  // namespace

Placement explain_items(const Context& context, const Task& task, const Model& module,
                        std::span<const Item> items, const SessionOptions& session) {
  // A task may run only a part of the graph that was named, or another one beside it.
  const Model model =
      with_fixed_dimensions(task.modules().size() == 1 ? task.model() : module, session.ranges);
  const GraphUse use = task.use();
  const Tensors inputs = task.feed(model, first_few(items, items_to_profile(task)));
  check_inputs(model.info(), inputs);

  Placement placement;
  with_fallback(context, task.model(), use, session, [&](Configured configured) {
    Configuration& configuration = configured.configuration;
    const Providers providers = parse_providers(configuration.providers);
    Candidate candidate{.library = configured.runtime.path().string(),
                        .providers = texts_of(providers)};
    candidate.rewrites = of_module(configuration.recipe.rewrites, role_of(task, model));
    candidate.settings = configuration.settings;
    GraphRun run{model,        candidate, session.ranges, session.cache.value_or(true),
                 use.promises, {inputs}};
    use.adjust(run.candidate.settings, run.ranges, providers);
    run.candidate.settings.streams = 1;  // One call is made at a time, so it gets all the threads.

    const Observation seen = child_runner(context)->profile(run, INFINITY);
    placement = make_placement(seen, providers, Ranges::resolve(model.info(), {}).open);
    placement.fusion = seen.fusion;
    if (const auto check =
            kernel_check(providers.front().spec->recipe, configured.runtime.version())) {
      add_check(context, run, *check, placement);
    }
    placement.configuration = std::move(configuration);
    add_notes(providers, placement);
  });
  placement.inputs = describe(inputs);
  return placement;
}

Placement explain(const Context& ambient, const Model& model, const Work& work,
                  const SessionOptions& session) {
  const Context context = context_for(ambient, model);
  TaskRequest request = work.request;
  request.inputs = work.inputs.kinds();
  request.ranges = session.ranges;
  request.only_times = true;
  const auto task = open_task(context, model, request);

  std::vector<Item> items;
  for (const ItemSource source = work.inputs.items(); items.size() < items_to_profile(*task);) {
    const std::optional<Item> item = source();
    if (!item) break;
    std::ranges::move(task->for_trials(*item, items.empty() ? *item : items[0]),
                      std::back_inserter(items));
  }
  if (items.empty()) items = task->generate(items_to_profile(*task));
  return explain_items(context, *task, model, items, session);
}

Placement explain(const Context& context, const Model& model, const ExplainOptions& options) {
  return explain(context, model, work_of(options), options.session);
}

}  // namespace ortune
