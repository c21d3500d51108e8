#include "ortune/plan.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/files.h"
#include "base/strings.h"
#include "ortune/error.h"
#include "plan/newer_plan.h"
#include "plan/overrides.h"
#include "plan/ranges.h"
#include "plan/recipe.h"
#include "plan/settings_json.h"
#include "providers/choice.h"

namespace ortune {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Ratio, value, low, high)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Machine, platform, cpu, features, cores)

namespace {

constexpr int kPlanFormat = 1;
constexpr std::size_t kLargestPlan = std::size_t{256} << 20U;

Recipe recipe_from(const Json& json) {
  const Json& samples = member(json, "samples");
  return {json.at("rewrites"), samples.is_null() ? "" : dump_json(samples)};
}

Plan plan_from(const Json& json) {
  const Json& settings = json.at("settings");
  const Json& measured = json.at("measured");
  Plan plan{.model_digest = json.at("model"),
            .task = json.at("task"),
            .task_options = json.at("task_options"),
            .goal = enum_member<Goal>(json, "goal"),
            .accuracy = enum_member<Accuracy>(json, "accuracy"),
            .gate = json.at("gate"),
            .recipe = recipe_from(json.at("recipe")),
            .runtime = settings.at("runtime"),
            .providers = settings.at("providers"),
            .only_by_name = optional_member<bool>(settings, "only_by_name").value_or(false),
            .ranges = optional_member<ShapeRanges>(settings, "ranges").value_or(ShapeRanges()),
            .settings = settings,
            .machine = json.at("machine"),
            .device = optional_member<std::string>(json.at("machine"), "device").value_or(""),
            .tuned_at_ms = measured.at("tuned_at_ms"),
            .speedup = measured.at("speedup"),
            .relative_error = measured.at("relative_error"),
            .quality = optional_member<Quality>(measured, "quality").value_or(Quality()),
            .evidence = {optional_member<std::size_t>(measured, "held_out").value_or(0),
                         optional_member<Quality>(measured, "bounds").value_or(Quality())}};
  plan.over_careful = optional_member<Ratio>(measured, "over_careful");
  plan.module_providers =
      optional_member<ModuleProviders>(settings, "module_providers").value_or(ModuleProviders());
  if (measured.contains("reference_optimization")) {
    plan.reference_optimization = enum_member<Optimization>(measured, "reference_optimization");
  }
  try {
    overridden({}, pin(plan.settings));
    parse_providers(plan.providers);
    for (const auto& [role, providers] : plan.module_providers) parse_providers(providers);
  } catch (const Error& error) {
    reject_json(error.message());
  }
  return plan;
}

}  // namespace

Plan Plan::load(const fs::path& path) {
  const std::string message = fmt::format("cannot use the plan `{}`", path.string());
  try {
    const Json json = parse_json(read_text_file(path, kLargestPlan));
    if (!member(json, "ortune_plan").is_number_integer()) reject_json("it is not a plan");
    if (json.at("ortune_plan") > kPlanFormat ||
        !std::ranges::all_of(recipe_from(json.at("recipe")).rewrites, is_known)) {
      throw NewerPlan(message);
    }
    return plan_from(json);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::invalid_input) throw;
    throw Error(ErrorCode::invalid_plan, message, error.cause(), error.hint());
  } catch (const Json::exception& error) {
    throw Error(ErrorCode::invalid_plan, message, explain(error),
                "delete the file and run `ortune tune` again, or pass `--plan none`");
  }
}

void Plan::check_replaceable(const fs::path& path) {
  if (is_folder(path)) {
    throw Error(ErrorCode::io, fmt::format("cannot write `{}`", path.string()), "it is a folder",
                "name a file");
  }
  std::error_code ignored;
  if (!is_file(path) || fs::is_empty(path, ignored)) return;
  try {
    load(path);
  } catch (const Error& error) {
    throw Error(error.code(), fmt::format("will not overwrite `{}`", path.string()), error.cause(),
                "move that file away, or upgrade ortune if it is a newer plan");
  }
}

void Plan::save(const fs::path& path) const {
  check_replaceable(path);
  write_file(path, to_json() + "\n");
}

std::string Plan::to_json() const {
  Json all_settings = settings;
  all_settings["runtime"] = runtime;
  all_settings["providers"] = providers;
  if (!module_providers.empty()) all_settings["module_providers"] = module_providers;
  if (only_by_name) all_settings["only_by_name"] = true;
  if (!ranges.empty()) all_settings["ranges"] = ranges;
  Json timed_on = machine;
  if (!device.empty()) timed_on["device"] = device;
  Json portable{{"rewrites", recipe.rewrites}};
  if (!recipe.samples.empty()) portable["samples"] = parse_json(recipe.samples);
  nlohmann::ordered_json json{{"ortune_plan", kPlanFormat},
                              {"model", model_digest},
                              {"task", task},
                              {"task_options", task_options},
                              {"goal", to_string(goal)},
                              {"accuracy", to_string(accuracy)},
                              {"gate", Json(gate)},
                              {"recipe", portable},
                              {"settings", all_settings},
                              {"machine", timed_on},
                              {"measured",
                               {{"tuned_at_ms", tuned_at_ms},
                                {"speedup", Json(speedup)},
                                {"relative_error", relative_error}}}};
  if (over_careful) json["measured"]["over_careful"] = Json(*over_careful);
  if (!quality.empty()) json["measured"]["quality"] = quality;
  if (evidence.inputs > 0) {
    json["measured"]["held_out"] = evidence.inputs;
    json["measured"]["bounds"] = evidence.bounds;
  }
  if (reference_optimization != Optimization::all) {
    json["measured"]["reference_optimization"] = to_string(reference_optimization);
  }
  return json.dump(2, ' ', false, Json::error_handler_t::replace);
}

}  // namespace ortune
