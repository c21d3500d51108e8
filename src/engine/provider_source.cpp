#include "engine/provider_source.h"

#include <algorithm>

#include "base/files.h"
#include "base/platform/system.h"
#include "base/version_number.h"
#include "runtimes/binary/binary.h"
#include "runtimes/choose.h"
#include "runtimes/flavours.h"
#include "runtimes/lease.h"
#include "runtimes/library_folders.h"
#include "runtimes/locate.h"
#include "runtimes/lock_file.h"
#include "runtimes/plans_only.h"
#include "runtimes/resolve.h"

namespace ortune {
namespace {

constexpr std::string_view kFirstWithPlugins = "1.23";

bool is_listed(const ProviderSpec& provider, const RuntimeBuild& build) {
  if (&provider == &kCpu) return build.kind() == RuntimeKind::runtime;
  return runs_on(provider, build.platform) &&
         std::ranges::count(words_of(provider.flavours), build.flavour) > 0;
}

std::optional<ProviderSource> in_runtime(const ProviderSpec& provider, const Installed& runtime) {
  ProviderSource source{.build = runtime.build};
  if (!provider.library.empty()) {
    source.library =
        runtime.content() / provider_library_name(provider.library, runtime.build.platform);
    const auto binary = read_binary(source.library);
    if (!binary) return std::nullopt;
    // Newer CUDA builds keep the file's name, but are a plugin.
    source.as_plugin =
        !binary->exports.contains("GetProvider") && binary->exports.contains("CreateEpFactories");
    return source;
  }
  // The providers of a library given by its path are unknown until it is loaded.
  const bool unknown = runtime.build.version.empty() && runs_on(provider, runtime.build.platform);
  const bool compiled_in = std::ranges::count(runtime.providers, provider.ort_name) > 0;
  if (compiled_in ||
      (runtime.providers.empty() && (unknown || is_listed(provider, runtime.build)))) {
    return source;
  }
  return std::nullopt;
}

/// Like list_preferred(), but without other versions of a pinned flavour, which must be named.
std::vector<Installed> by_preference(const Context& context, const Pins& pins) {
  std::vector<Installed> builds = list_preferred(context, pins);
  std::erase_if(builds, [&](const Installed& each) {
    return !is_pinned(pins, each.build) &&
           std::ranges::count(pins, each.build.flavour, &RuntimeBuild::flavour) > 0;
  });
  return builds;
}

std::optional<ProviderSource> in_plugin(const Context& context, const ProviderChoice& provider) {
  if (provider.spec == &kPlugin) {
    const std::string name = provider.value_of(Role::plugin_library);
    if (is_runtime_path(name)) {
      return ProviderSource{{.flavour = "plugin"}, fs::absolute(name), true};
    }
    const auto plugin = find_installed(context, name, std::string(platform::name()));
    return plugin ? std::optional(ProviderSource{plugin->build, plugin->info().path, true})
                  : std::nullopt;
  }
  for (const Installed& each : by_preference(context, read_pins(context, platform::name()))) {
    if (each.build.kind() == RuntimeKind::plugin && !each.damage &&
        is_listed(*provider.spec, each.build)) {
      return ProviderSource{each.build, each.info().path, true};
    }
  }
  return std::nullopt;
}

std::vector<std::string> for_this_system(std::string_view names) {
  std::vector<std::string> files = words_of(names);
  std::erase_if(files, [](const std::string& name) {
    return !platform::name().starts_with(name.ends_with(".dll") ? "windows" : "linux");
  });
  return files;
}

/// Between CUDA builds, the GPU and its driver decide.
std::string best_of(const Context& context, const std::vector<RuntimeBuild>& builds) {
  if (builds.size() > 1 && std::ranges::any_of(builds, [](const auto& each) {
        return cuda_major_of(each.flavour) != 0 || !each.compute_capabilities.empty();
      })) {
    const Choice choice = choose_runtime(Hardware::probe(context), builds);
    if (!choice.builds.empty()) return choice.builds[0].id();
  }
  return builds.front().id();
}

}  // namespace

std::optional<ProviderSource> find_source(const Context& context, const ProviderChoice& provider,
                                          const Installed& runtime) {
  if (provider.spec == &kCpu) return ProviderSource{.build = runtime.build};
  if (auto source =
          provider.spec == &kPlugin ? std::nullopt : in_runtime(*provider.spec, runtime)) {
    return source;
  }
  if (!runtime.build.version.empty() && is_older(runtime.build.version, kFirstWithPlugins)) {
    return std::nullopt;
  }
  return in_plugin(context, provider);
}

Needs needs_of(const ProviderSpec& provider, const ProviderSource& source) {
  const std::vector<std::string> drivers = for_this_system(provider.driver);
  return {.library = source.library,
          .driver = drivers.empty() ? "" : drivers[0],
          .on_use = for_this_system(provider.on_use),
          .optional = words_of(provider.optional)};
}

bool lacks_toolkit(const Context& context, const ProviderSpec& provider,
                   const RuntimeBuild& build) {
  const auto runtime = find_installed(context, build.id(), build.platform);
  const auto source = runtime ? find_source(context, {.spec = &provider}, *runtime) : std::nullopt;
  if (!source) return false;
  return std::ranges::any_of(
      find_dependencies(needs_of(provider, *source), library_folders(context)).libraries,
      [&](const Dependency& each) { return each.path.empty() && !is_nvidia_driver(each.name); });
}

std::string runtime_for(const Context& context, const Providers& providers) {
  // The first provider that the default runtime lacks decides. The rest must be in its runtime.
  const RuntimeBuild usual{.flavour = "cpu", .platform = std::string(platform::name())};
  const auto special = std::ranges::find_if(providers, [&](const ProviderChoice& each) {
    return each.spec != &kPlugin && !is_listed(*each.spec, usual);
  });
  if (special == providers.end()) return {};
  const Pins pins = read_pins(context, platform::name());
  std::vector<RuntimeBuild> builds;
  for (const RuntimeBuild& pin : pins) {
    if (pin.kind() == RuntimeKind::runtime && is_listed(*special->spec, pin)) builds.push_back(pin);
  }
  for (const Installed& each : by_preference(context, pins)) {
    if (each.build.kind() != RuntimeKind::runtime ||
        (!builds.empty() && is_pinned(pins, builds[0]) && !is_pinned(pins, each.build))) {
      continue;
    }
    if (each.damage ? is_listed(*special->spec, each.build)
                    : in_runtime(*special->spec, each).has_value()) {
      builds.push_back(each.build);
    }
  }
  const auto for_plans = [&](const RuntimeBuild& each) { return is_for_plans_only(context, each); };
  if (!std::ranges::all_of(builds, for_plans)) std::erase_if(builds, for_plans);
  return builds.empty() ? "" : best_of(context, builds);
}

std::string default_runtime(const Context& context) {
  const std::string platform(platform::name());
  return resolve({}, platform, read_pins(context, platform)).build.id();
}

bool is_available(const Context& context, const std::string& id) {
  const Pins pins = read_pins(context, platform::name());
  if (!pins.empty()) return std::ranges::count(pins, id, &RuntimeBuild::id) > 0;
  return id == default_runtime(context) ||
         std::ranges::any_of(list_usable(context), [&](const Installed& each) {
           return each.build.id() == id && !each.damage;
         });
}

}  // namespace ortune
