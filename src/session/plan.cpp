#include "ortune/plan.h"

#include <fmt/format.h>

#include "base/files.h"
#include "base/strings.h"
#include "ortune/error.h"
#include "providers/choice.h"
#include "session/overrides.h"
#include "session/ranges.h"
#include "session/settings_json.h"

namespace ortune {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Gate, max_relative_error, output_errors, min_invariance)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Ratio, value, low, high)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Machine, platform, cpu, features, cores)

namespace {

constexpr int kFormat = 1;

Plan plan_from(const Json& json) {
  const Json& settings = json.at("settings");
  const Json& measured = json.at("measured");
  Plan plan{.model_digest = json.at("model"),
            .task = json.at("task"),
            .task_options = json.at("task_options"),
            .goal = enum_member<Goal>(json, "goal"),
            .accuracy = enum_member<Accuracy>(json, "accuracy"),
            .gate = json.at("gate"),
            .runtime = settings.at("runtime"),
            .providers = settings.at("providers"),
            .only_by_name = optional_member<bool>(settings, "only_by_name").value_or(false),
            .ranges = optional_member<ShapeRanges>(settings, "ranges").value_or(ShapeRanges()),
            .settings = settings,
            .machine = json.at("machine"),
            .device = optional_member<std::string>(json.at("machine"), "device").value_or(""),
            .tuned_at_ms = measured.at("tuned_at_ms"),
            .speedup = measured.at("speedup"),
            .relative_error = measured.at("relative_error")};
  try {
    overridden({}, pin(plan.settings));
    parse_providers(plan.providers);
  } catch (const Error& error) {
    reject_json(error.message());
  }
  return plan;
}

}  // namespace

Plan Plan::load(const fs::path& path) {
  const std::string message = fmt::format("cannot use the plan `{}`", path.string());
  try {
    const Json json = parse_json(read_file(path));
    if (!member(json, "ortune_plan").is_number_integer()) reject_json("it is not a plan");
    if (json.at("ortune_plan") > kFormat || !json.at("recipe").at("rewrites").empty()) {
      throw Error(ErrorCode::invalid_plan, message, "it was made by a newer release of ortune",
                  "upgrade ortune, or pass `--plan none`");
    }
    return plan_from(json);
  } catch (const Json::exception& error) {
    throw Error(ErrorCode::invalid_plan, message, explain(error),
                "delete the file and run `ortune tune` again, or pass `--plan none`");
  }
}

void Plan::save(const fs::path& path) const { write_file(path, to_json() + "\n"); }

std::string Plan::to_json() const {
  Json all_settings = settings;
  all_settings["runtime"] = runtime;
  all_settings["providers"] = providers;
  if (only_by_name) all_settings["only_by_name"] = true;
  if (!ranges.empty()) all_settings["ranges"] = ranges;
  Json timed_on = machine;
  if (!device.empty()) timed_on["device"] = device;
  const nlohmann::ordered_json json{{"ortune_plan", kFormat},
                                    {"model", model_digest},
                                    {"task", task},
                                    {"task_options", task_options},
                                    {"goal", to_string(goal)},
                                    {"accuracy", to_string(accuracy)},
                                    {"gate", Json(gate)},
                                    {"recipe", {{"rewrites", Json::array()}}},
                                    {"settings", all_settings},
                                    {"machine", timed_on},
                                    {"measured",
                                     {{"tuned_at_ms", tuned_at_ms},
                                      {"speedup", Json(speedup)},
                                      {"relative_error", relative_error}}}};
  return json.dump(2, ' ', false, Json::error_handler_t::replace);
}

}  // namespace ortune
