#include "engine/cache_key.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/files.h"
#include "base/hash.h"
#include "base/named.h"
#include "base/platform/system.h"
#include "base/strings.h"
#include "engine/provider_source.h"
#include "engine/runtime_access.h"
#include "hardware/machine.h"

namespace ortune {
namespace {

/// Hashes a library's real name and size, which an upgrade changes. Its content is too large.
void add_library(Hasher& hasher, const fs::path& path) {
  std::error_code ignored;
  hasher.add(fs::canonical(path, ignored).filename().string())
      .add(std::to_string(fs::file_size(path, ignored)));
}

}  // namespace

std::string device_identity(const Context& context, const Providers& providers) {
  if (is_cpu_only(providers)) return {};
  const Hardware hardware = Hardware::probe(context);
  std::vector<std::string> parts = names_of(hardware.gpus);
  if (parts.empty()) parts.emplace_back("no GPU");
  if (!hardware.nvidia_driver.empty()) parts.push_back("driver " + hardware.nvidia_driver);
  if (!hardware.rocm.empty()) parts.push_back("ROCm " + hardware.rocm);
  if (hardware.machine.platform.starts_with("macos")) {
    parts.push_back("macOS " + hardware.system_version);
  }
  // If all GPUs are the same model, it does not matter which ones are visible.
  const bool mixed =
      std::ranges::count(hardware.gpus, parts[0], &Gpu::name) != std::ssize(hardware.gpus);
  if (const auto visible = platform::get_variable("CUDA_VISIBLE_DEVICES");
      visible && (mixed || hardware.nvidia_hidden)) {
    parts.push_back("visible " + *visible);
  }
  return fmt::to_string(fmt::join(parts, ", "));
}

std::string cache_key(const Context& context, const Runtime& runtime, const Model& model,
                      const EngineOptions& options) {
  const Installed& installed = RuntimeAccess::installed(runtime);
  const Machine machine = probe_machine();
  Hasher hasher;
  hasher.add(model.digest()).add(runtime.id()).add(installed.build.sha256);
  if (installed.build.sha256.empty()) hasher.add_file(runtime.path());
  hasher.add(machine.platform)
      .add(machine.cpu)
      .add(fmt::to_string(fmt::join(machine.features, " ")));
  hasher.add(to_string(options.settings.optimization))
      .add(device_identity(context, options.providers));
  const Ranges& ranges = options.ranges;
  hasher.add(dump_json(Json{ranges.dims, ranges.min, ranges.opt, ranges.max}));
  for (const ProviderChoice& provider : options.providers) {
    hasher.add(provider.text());
    if (const std::string variable(provider.spec->precision_variable); !variable.empty()) {
      hasher.add(platform::get_variable(variable.c_str()).value_or("0"));
    }
    const auto source = find_source(context, provider, installed);
    if (!source || source->library.empty()) continue;
    hasher.add(source->build.sha256);
    if (source->build.sha256.empty()) hasher.add_file(source->library);
    for (const Dependency& each :
         find_dependencies(needs_of(*provider.spec, *source), library_folders(context)).libraries) {
      // Compiled engines depend on the versions of these libraries.
      if (contains_any(each.name, {"nvinfer", "openvino", "migraphx"})) {
        add_library(hasher, each.path);
      }
    }
  }
  return hasher.hex();
}

}  // namespace ortune
