#include "cli/documents.h"

#include <fmt/format.h>

#include <cstdlib>

namespace ortune::cli {

Json document(const Model& model) {
  return {
      {"name", model.name()}, {"path", model.path().string()}, {"commit", or_null(model.commit())}};
}

Json document(const Settings& settings) {
  // The plan format defines the names.
  Json members = document(Plan{.settings = settings}).at("settings");
  members.erase("runtime");
  members.erase("providers");
  return members;
}

Json document(const Plan& plan) { return Json::parse(plan.to_json()); }

Json document(const Configuration& configuration) {
  return {{"runtime", configuration.runtime},
          {"providers", configuration.providers},
          {"settings", document(configuration.settings)},
          {"plan", configuration.plan ? document(*configuration.plan) : Json()}};
}

double shortest(float value) { return std::strtod(fmt::to_string(value).c_str(), nullptr); }

}  // namespace ortune::cli
