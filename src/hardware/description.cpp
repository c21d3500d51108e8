#include "hardware/description.h"

#include <fmt/format.h>

#include "base/files.h"
#include "base/names.h"
#include "base/strings.h"
#include "base/version_number.h"
#include "ortune/error.h"

namespace ortune {
namespace {

/// Calls `visit` with each member's name and field, so that reading and writing cannot drift apart.
template <class Described, class Visit>
void for_each_member(Described& hardware, Visit visit) {
  visit("platform", hardware.machine.platform);
  visit("system_version", hardware.system_version);
  visit("container", hardware.container);
  visit("cpu", hardware.machine.cpu);
  visit("features", hardware.machine.features);
  visit("cores", hardware.machine.cores);
  visit("physical_cores", hardware.physical_cores);
  visit("allowed_processors", hardware.allowed_processors);
  visit("cpu_quota", hardware.cpu_quota);
  visit("memory", hardware.memory);
  visit("free_memory", hardware.free_memory);
  visit("memory_limit", hardware.memory_limit);
  visit("gpus", hardware.gpus);
  visit("nvidia_driver", hardware.nvidia_driver);
  visit("nvidia_problem", hardware.nvidia_problem);
  visit("nvidia_hidden", hardware.nvidia_hidden);
  visit("rocm", hardware.rocm);
}

template <class T>
Json written(const T& value) {
  return value;
}

template <class T>
Json written(const std::optional<T>& value) {
  return nullable(value);
}

Json written(const std::string& text) { return text.empty() ? Json() : Json(text); }

template <class T>
void read(const Json& object, const char* name, T& field) {
  try {
    if (auto value = optional_member<T>(object, name)) field = std::move(*value);
  } catch (const Json::exception& error) {
    reject_json(fmt::format("`{}`: {}", name, explain(error)));
  }
}

template <class T>
void read(const Json& object, const char* name, std::optional<T>& field) {
  if (!member(object, name).is_null()) read(object, name, field.emplace());
}

/// Rejects misspelt members, which would be silently ignored. Other unknown members are allowed,
/// because they may come from a newer release.
void reject_misspelt(const Json& object, const Json& known) {
  if (!object.is_object()) return;
  std::vector<std::string> absent;
  for (const auto& each : known.items()) {
    if (!object.contains(each.key())) absent.push_back(each.key());
  }
  for (const auto& each : object.items()) {
    if (known.contains(each.key())) continue;
    if (const std::string meant = nearest_match(each.key(), absent); !meant.empty()) {
      reject_json(fmt::format("there is no member `{}`; did you mean `{}`?", each.key(), meant));
    }
  }
}

}  // namespace

void to_json(Json& json, const Gpu& gpu) {
  json = {{"vendor", to_string(gpu.vendor)},
          {"name", gpu.name},
          {"memory", gpu.memory},
          {"compute_capability", written(gpu.compute_capability)},
          {"kernel_driver", written(gpu.kernel_driver)}};
}

void from_json(const Json& json, Gpu& gpu) {
  reject_misspelt(json, Gpu());
  const std::string name = json.at("vendor");
  const auto vendor = from_name<Vendor>(ascii_lower(name));
  if (!vendor) reject_json(fmt::format("there is no vendor `{}`", name));
  gpu = {.vendor = *vendor};
  read(json, "name", gpu.name);
  if (gpu.name.empty()) gpu.name = name + " GPU";
  read(json, "memory", gpu.memory);
  read(json, "compute_capability", gpu.compute_capability);
  read(json, "kernel_driver", gpu.kernel_driver);
  if (!gpu.compute_capability.empty() && version_numbers(gpu.compute_capability).size() != 2) {
    reject_json(
        fmt::format("`{}` is not a compute capability such as 8.6", gpu.compute_capability));
  }
}

std::string Hardware::to_json() const {
  Json json;
  for_each_member(*this, [&](const char* name, const auto& field) { json[name] = written(field); });
  return dump_json(json, 2) + '\n';
}

Hardware Hardware::load(const fs::path& path) {
  try {
    const Json document = parse_json(read_text_file(path));
    const Json& json = document.contains("hardware") ? document.at("hardware") : document;
    Hardware hardware;
    reject_misspelt(json, parse_json(hardware.to_json()));
    for_each_member(hardware, [&](const char* name, auto& field) { read(json, name, field); });
    if (hardware.machine.platform.empty()) reject_json("it has no `platform`");
    for (const std::string* version : {&hardware.nvidia_driver, &hardware.system_version}) {
      if (!version->empty() && version_numbers(*version).empty()) {
        reject_json(fmt::format("`{}` is not a version number", *version));
      }
    }
    return hardware;
  } catch (const Json::exception& error) {
    throw Error(ErrorCode::invalid_input,
                fmt::format("`{}` does not describe a machine", path.string()), explain(error),
                "write it on that machine with `ortune doctor --json`");
  }
}

}  // namespace ortune
