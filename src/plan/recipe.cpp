#include "plan/recipe.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/json.h"
#include "base/named.h"
#include "base/strings.h"
#include "graph/rewrites.h"
#include "models/variants.h"
#include "ortune/error.h"

namespace ortune {

std::string describe(const Recipe& recipe) {
  std::vector<std::string> parts;
  for (const Rewrite& rewrite : recipe.rewrites) {
    std::string& part = parts.emplace_back(rewrite.module);
    part += (part.empty() ? "" : " ") + rewrite.name;
    const Json parameters = Json::parse(rewrite.parameters, nullptr, false);
    if (const Json& layers = member(parameters, "layers"); layers.is_object()) {
      part += fmt::format(" ({})", counted(std::ssize(layers), "layer"));
    }
    if (const Json& module = member(parameters, "module"); module.is_string()) {
      part += fmt::format(" ({})", module.get<std::string>());
    }
  }
  return fmt::to_string(fmt::join(parts, ", "));
}

Model variant_named(const Context& context, const Model& model, const Rewrite& variant) {
  const Json parameters = Json::parse(variant.parameters, nullptr, false);
  const Json& module = member(parameters, "module");
  if (module.is_string()) {
    Model other = open_variant(context, model, module);
    if (member(parameters, "digest") == other.digest()) return other;
  }
  throw Error(
      ErrorCode::invalid_plan, fmt::format("the plan for `{}` is out of date", model.name()),
      fmt::format("it runs the file {}, which is not the one that was checked", dump_json(module)),
      "run `ortune tune` again, or pass `--plan none`");
}

bool is_known(const Rewrite& rewrite) {
  return rewrite.name == kVariant || find_named(rewrite_specs(), rewrite.name) != nullptr;
}

bool is_lossy(const std::vector<Rewrite>& rewrites) {
  return std::ranges::any_of(rewrites, [](const Rewrite& each) {
    return each.name == kVariant || find_rewrite(each.name).lossy;
  });
}

std::vector<Rewrite> of_module(std::vector<Rewrite> rewrites, std::string_view module) {
  std::erase_if(rewrites,
                [&](const Rewrite& each) { return !each.module.empty() && each.module != module; });
  return rewrites;
}

std::vector<Rewrite> of_main_graph(std::vector<Rewrite> rewrites) {
  std::erase_if(rewrites, [](const Rewrite& each) {
    return each.module == "decoder" || each.module == "joiner";
  });
  return rewrites;
}

std::vector<Rewrite> with_promises(std::vector<Rewrite> rewrites, const Promises& promises) {
  Json members{{"mask", promises.mask}};
  if (promises.pooling) {
    members.update({{"pooling", *promises.pooling == Pooling::mean ? "mean" : "max"},
                    {"tokens", promises.tokens}});
  }
  if (promises.reads_padding) members["reads_padding"] = true;
  const std::string parameters = promises.mask.empty() ? "" : dump_json(members);
  for (Rewrite& rewrite : rewrites) {
    const RewriteSpec* spec = find_named(rewrite_specs(), rewrite.name);
    if (spec != nullptr && spec->takes_promises) rewrite.parameters = parameters;
  }
  return rewrites;
}

std::optional<Rewrite> kernel_check(std::string_view recipe, std::string_view release) {
  if (std::ranges::count(split(recipe, ' '), kGpuOpsRewrite) == 0) return std::nullopt;
  return Rewrite{.name = kCudaCheckRewrite,
                 .parameters = release.empty() ? "" : dump_json({{"release", release}})};
}

void to_json(Json& json, const Rewrite& rewrite) {
  json = {{"name", rewrite.name}};
  if (!rewrite.module.empty()) json["module"] = rewrite.module;
  if (!rewrite.parameters.empty()) json["parameters"] = parse_json(rewrite.parameters);
}

void from_json(const Json& json, Rewrite& rewrite) {
  // Run as it stands, it would quantise every layer, under the accuracy that a few were shown to
  // have.
  if (json.contains("layers")) {
    reject_json("it is a report's summary of a plan, without the calibration that `tune -o` saves");
  }
  const Json& parameters = member(json, "parameters");
  rewrite = {.name = json.at("name"),
             .module = optional_member<std::string>(json, "module").value_or(""),
             .parameters = parameters.is_null() ? "" : dump_json(parameters)};
}

}  // namespace ortune
