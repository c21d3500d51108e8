#include "cli/documents.h"

#include <fmt/format.h>

#include <cstdlib>

namespace ortune::cli {

Json document(const Error& error) {
  return {{"code", to_string(error.code())},
          {"message", error.message()},
          {"cause", error.cause()},
          {"hint", error.hint()}};
}

Json document(const Model& model) {
  return {{"name", model.name()},
          {"path", model.path().string()},
          {"commit", or_null(model.commit())},
          {"module", model.module()}};
}

Json document(const Settings& settings) {
  // The plan format defines the names.
  Json members = document(Plan{.settings = settings}).at("settings");
  members.erase("runtime");
  members.erase("providers");
  return members;
}

Json document(const Plan& plan) {
  Json members = Json::parse(plan.to_json());
  // Scales and samples run to megabytes, and are of use only in the plan's own file.
  members["recipe"].erase("samples");
  for (Json& rewrite : members["recipe"]["rewrites"]) {
    if (!rewrite.contains("parameters") || !rewrite["parameters"].contains("layers")) continue;
    Json names = Json::array();
    for (const auto& layer : rewrite["parameters"]["layers"].items()) names.push_back(layer.key());
    rewrite["layers"] = names;
    rewrite.erase("parameters");
  }
  return members;
}

Json document(const Configuration& configuration) {
  return {{"runtime", configuration.runtime},
          {"providers", configuration.providers},
          {"passed_over", list_of(configuration.passed_over,
                                  [](const PassedOver& each) {
                                    return Json{{"provider", each.provider},
                                                {"reason", each.reason}};
                                  })},
          {"settings", document(configuration.settings)},
          {"rewrites", or_null(describe(configuration.recipe))},
          {"plan", configuration.plan ? document(*configuration.plan) : Json()}};
}

Json document(const std::optional<Ratio>& ratio) {
  if (!ratio) return {};
  return {{"value", ratio->value}, {"low", ratio->low}, {"high", ratio->high}};
}

Json document(const RuntimeBuild& build) {
  return {{"id", build.id()},
          {"flavour", build.flavour},
          {"version", build.version},
          {"platform", build.platform},
          {"kind", to_string(build.kind())},
          {"source", to_string(build.source)},
          {"origin", or_null(build.origin)},
          {"sha256", or_null(build.sha256)},
          {"compute_capabilities", build.compute_capabilities}};
}

Json document(const RuntimeInfo& runtime) {
  Json members = document(runtime.build);
  members.update({{"trust", to_string(runtime.trust)},
                  {"path", or_null(runtime.path.string())},
                  {"bytes", runtime.bytes},
                  {"pinned", runtime.pinned},
                  {"damage", or_null(runtime.damage)}});
  return members;
}

Json document(const Installation& installation) {
  Json members = document(installation.runtime);
  members["changed"] = installation.changed;
  return members;
}

double shortest(float value) { return std::strtod(fmt::to_string(value).c_str(), nullptr); }

}  // namespace ortune::cli
