#include <fmt/format.h>

#include "base/files.h"
#include "base/named.h"
#include "engine/plan_store.h"
#include "engine/provider_source.h"
#include "engine/rewritten.h"
#include "graph/passes/passes.h"
#include "graph/rewrites.h"
#include "hardware/machine.h"
#include "models/bundle_format.h"
#include "models/model_files.h"
#include "ortune/error.h"
#include "ortune/read_files.h"
#include "ortune/rewrites.h"
#include "plan/recipe.h"
#include "tasks/export_work.h"
#include "tasks/list.h"
#include "tune/recipes.h"
#include "workflows/export_for.h"

namespace ortune {
namespace {

void protect(const std::vector<fs::path>& inputs, const fs::path& path) {
  std::error_code ignored;
  for (const fs::path& output : {path, fs::path(path) += ".data"}) {
    for (const fs::path& input : inputs) {
      if (!fs::equivalent(output, input, ignored)) continue;
      throw Error(ErrorCode::invalid_argument, fmt::format("cannot write `{}`", output.string()),
                  "it is also an input, which would be lost", "choose another name");
    }
  }
}

/// A plan that is named counts wherever it was tuned, since its settings play no part.
Plan named_plan(const Model& model, const fs::path& file) {
  Plan plan = Plan::load(file);
  if (plan.model_digest != model.digest()) reject_plan(file, "another model");
  return plan;
}

/// The last tuned of the plans that would be used here, each for its own task.
std::optional<Plan> saved_plan(const Context& context, const Model& model,
                               const SessionOptions& options) {
  const Setup setup{
      .runtime = options.runtime.empty() ? "" : Runtime::open(context, options.runtime).id(),
      .providers = is_auto(options.providers) ? std::vector<std::string>()
                                              : texts_of(parse_providers(options.providers)),
      .machine = probe_machine()};
  std::optional<Plan> last;
  for (const Plan& each : saved_plans(context, model)) {
    auto plan = find_plan(context, model, {each.task, each.task_options}, setup, options).plan;
    if (plan && (!last || plan->tuned_at_ms > last->tuned_at_ms)) last = std::move(plan);
  }
  return last;
}

/// The graph that the model's plans are keyed on, and this graph's role in their rewrites.
std::pair<Model, std::string> place_of(const Context& context, const Model& model) {
  const std::vector<Module> all = modules_of(context, model);
  const auto own = std::ranges::find_if(
      all, [&](const Module& each) { return each.model.module() == model.module(); });
  return {all.back().model, (own == all.end() ? all.front() : *own).role};
}

/// The providers that the plan runs this graph on.
std::vector<std::string> planned_providers(const Context& context, const Model& model,
                                           const Plan& plan) {
  if (plan.module_providers.empty()) return plan.providers;
  const auto own = plan.module_providers.find(place_of(context, model).second);
  return own == plan.module_providers.end() ? plan.providers : own->second;
}

/// A plan's recipe names the layers of the graph as its task runs it.
Model as_planned(const Context& context, const Model& model, const std::optional<Plan>& plan) {
  if (!plan || !plan->task_options.contains(kHeadKey)) return model;
  const Head head = parse_json(plan->task_options.at(kHeadKey));
  Model headed = ModelAccess::with_head(model, head);
  context.log(LogLevel::warning,
              fmt::format("the plan is for `{}`, so the exported graph gives only `{}`; `--plan "
                          "none` exports all of it",
                          plan->task, headed.info().outputs[0].name));
  return headed;
}

/// The file may meet any release and any processor. Accelerators take only signed weights.
std::vector<Rewrite> for_any_release(const Model& model, std::vector<Rewrite> rewrites,
                                     const Providers& providers) {
  if (!rewrites.empty()) rewrites.push_back({"spread_bias"});
  if ((is_lossy(rewrites) || ModelAccess::traits(model).full_range_int8) &&
      is_cpu_only(providers)) {
    rewrites.push_back({kUnsignedWeights});
  }
  return rewrites;
}

Document tuned_document(const Context& context, const Model& model, const fs::path& path,
                        const SessionOptions& session, Exported& result) {
  std::vector<Rewrite>& rewrites = result.recipe.rewrites;
  if (session.recipe) {
    rewrites = session.recipe->rewrites;
  } else if (session.use_saved_plan || !session.plan_file.empty()) {
    const Model main = place_of(context, model).first;
    result.plan = session.plan_file.empty() ? saved_plan(context, main, session)
                                            : named_plan(main, session.plan_file);
    if (result.plan) rewrites = result.plan->recipe.rewrites;
  }
  if (std::ranges::any_of(rewrites, [](const Rewrite& each) { return !each.module.empty(); })) {
    rewrites = of_module(std::move(rewrites), place_of(context, model).second);
  }
  for (const Rewrite& each : rewrites) {
    if (each.name == kVariant) protect(variant_named(context, model, each).files(), path);
  }
  if (find_named(rewrites, kInt8ConvRewrite) != nullptr) {
    context.log(
        LogLevel::warning,
        "the convolutions are exported in FP32, since their INT8 form needs ortune's kernels");
  }
  // Stock ONNX Runtime has none of those operators. Its own are at least as precise.
  std::erase_if(rewrites, needs_kernels);
  // Last, since calibrated rewrites name the values of the graph that they were calibrated on.
  if (const auto fix = fixing(model, session.ranges)) rewrites.push_back(*fix);

  const Providers providers = parse_providers(
      result.plan ? planned_providers(context, model, *result.plan) : session.providers);
  return document_of(context, Runtime::open(context, session.runtime),
                     as_planned(context, model, result.plan),
                     for_any_release(model, rewrites, providers));
}

Document document_for_provider(const Context& context, const Model& model, const Work& work,
                               const ExportOptions& options, Exported& result) {
  const Runtime runtime = Runtime::open(context, options.session.runtime);
  GraphForProvider made = graph_for_provider(context, runtime, model, work, options);
  result.recipe.rewrites = made.rewrites;
  result.notes = std::move(made.notes);
  const Providers providers{ProviderChoice::parse(options.provider)};
  if (is_cpu_only(providers)) made.rewrites = for_any_release(model, made.rewrites, providers);
  if (const auto check = kernel_check(providers[0].spec->recipe)) made.rewrites.push_back(*check);

  Document document = document_of(context, runtime, made.model);
  const Evaluator evaluate = evaluator_on(context, runtime);
  for (const Rewrite& rewrite : made.rewrites) {
    context.throw_if_cancelled();
    std::ranges::move(apply(document, rewrite, evaluate), std::back_inserter(result.fusion));
  }
  result.fusion = left_by_recipe(*providers[0].spec, std::move(result.fusion));
  note_shapes(document);
  return document;
}

void check_choice_of_graph(const Work& work, const ExportOptions& options) {
  if (options.provider.empty()) {
    if (options.without.empty() && work.inputs.kinds().empty()) return;
    throw Error(ErrorCode::invalid_argument, "`--inputs` and `--without` need `--for`",
                "they shape a provider's recipe, and a plan or `--rewrite` is exported as it is",
                "add `--for PROVIDER`, or leave them out");
  }
  const SessionOptions& session = options.session;
  if (!session.recipe && session.plan_file.empty()) return;
  throw Error(
      ErrorCode::invalid_argument,
      fmt::format("`--for` and `{}` exclude each other", session.recipe ? "--rewrite" : "--plan"),
      "each of them says how the graph is rewritten",
      "leave out one of the two; `--without` drops a step of the provider's recipe");
}

}  // namespace

std::vector<RewriteInfo> list_rewrites() {
  std::vector<RewriteInfo> list;
  for (const RewriteSpec& spec : rewrite_specs()) {
    if (!spec.calibrated) list.push_back({std::string(spec.name), spec.lossy});
  }
  return list;
}

Exported export_model(const Context& ambient, const Model& model, const fs::path& path,
                      const Work& work, const ExportOptions& options) {
  check_choice_of_graph(work, options);
  const Context context = context_for(ambient, model);
  protect(files_read(context, {model}, {.session = options.session, .variants = false}), path);
  Exported result;
  const Document document = options.provider.empty()
                                ? tuned_document(context, model, path, options.session, result)
                                : document_for_provider(context, model, work, options, result);
  context.throw_if_cancelled();
  result.files =
      document.save(path, options.external_data ? Weights::outside : Weights::inside_if_possible);
  ModelAccess::confirm(model);
  return result;
}

Exported export_model(const Context& context, const Model& model, const fs::path& path,
                      const ExportOptions& options) {
  return export_model(context, model, path, work_of(options), options);
}

}  // namespace ortune
