#include "interop/documents.h"

#include <fmt/format.h>

#include <cstdlib>

#include "ortune/memory.h"

namespace ortune::interop {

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

Json document(const Segment& segment) {
  const std::size_t first = segment.text.find_first_not_of(' ');
  const std::size_t last = segment.text.find_last_not_of(' ');
  return {{"start", segment.start},
          {"end", segment.end},
          {"text", segment.text.substr(first, last + 1 - first)}};
}

Json document(const Transcript& transcript) {
  return {{"text", transcript.text},       {"language", or_null(transcript.language)},
          {"seconds", transcript.seconds}, {"tokens", transcript.tokens},
          {"loops", transcript.loops},     {"segments", documents(transcript.segments)}};
}

Json document(const Prediction& prediction) {
  return {{"index", prediction.index},
          {"label", or_null(prediction.label)},
          {"score", shortest(prediction.score)},
          {"logit", shortest(prediction.logit)}};
}

Json document(const FileProblem& problem) {
  return {{"file", problem.file.string()}, {"problem", problem.problem}};
}

std::string serialised(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return out_of_memory();
  } catch (const std::filesystem::filesystem_error& error) {
    return {ErrorCode::io, "cannot use `" + error.path1().string() + "`", error.code().message(),
            "check the path and its permissions"};
  } catch (const std::exception& error) {
    return {ErrorCode::internal, "ortune has a fault", error.what(), "please report this"};
  }
}

const char* unit_name(Progress::Unit unit) {
  if (unit == Progress::Unit::bytes) return "bytes";
  return unit == Progress::Unit::items ? "items" : "milliseconds";
}

double shortest(float value) { return std::strtod(fmt::to_string(value).c_str(), nullptr); }

}  // namespace ortune::interop
