#include "runtimes/requests.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/files.h"
#include "base/strings.h"
#include "base/version_number.h"
#include "ortune/error.h"
#include "runtimes/catalogue.h"
#include "runtimes/choose.h"
#include "runtimes/flavours.h"

namespace ortune {
namespace {

/// ONNX Runtime needs TensorRT 10, and the newest packages are of a later major version.
constexpr const char* kTensorRtVersion = "10.14.1.48.post1";

void require(bool holds, const char* cause, const char* hint) {
  if (!holds) throw Error(ErrorCode::invalid_argument, "these options do not fit", cause, hint);
}

void check_options(std::string_view spec, const InstallOptions& options) {
  require(!options.source || options.from.empty(), "`--source` and `--from` both name a source",
          "leave out one of them");
  require(!options.source || *options.source <= RuntimeSource::release,
          "an official source is `wheel` or `release`", "use `--from` for any other");
  require(options.sha256.empty() || is_hex(ascii_lower(options.sha256), 64),
          "`--sha256` takes 64 hexadecimal digits", "pass what `sha256sum` prints for the archive");
  require(!options.locked || (!options.lock && !options.source && options.sha256.empty() &&
                              options.compute_capabilities.empty()),
          "`--locked` installs the pins exactly as they are", "leave out `--locked` to change one");
  require(!options.hardware || spec == "auto", "`--hardware` applies only to `auto`",
          "pass `auto` as the runtime");
  require(spec != "auto" || options.sha256.empty(),
          "`auto` may choose any build, so it cannot be combined with `--sha256`",
          "name the runtime");
}

[[noreturn]] void reject_unpinned(const Context& context, std::string_view what,
                                  std::string_view platform) {
  const fs::path& file = context.options().lock_file;
  throw Error(ErrorCode::invalid_lock, fmt::format("{} is not pinned for {}", what, platform),
              is_file(file) ? fmt::format("`{}` has no such entry", file.string())
                            : "there is no `ortune.lock` in this folder or above it",
              "pin it with `ortune runtime install --lock`, and commit the file");
}

bool is_url(std::string_view text) {
  return text.starts_with("http://") || text.starts_with("https://");
}

std::string location_of(const std::string& from) {
  if (is_url(from) || from == kSystem) return from;
  const fs::path path =
      fs::absolute(from.starts_with("file://") ? from.substr(7) : from).lexically_normal();
  if (!is_file(path) && !is_folder(path)) {
    throw Error(ErrorCode::not_found,
                fmt::format("cannot install from `{}`", without_credentials(from)),
                "there is no such file or folder",
                "pass an archive, a library, a folder, an http(s) URL, or `system`");
  }
  return (path.has_filename() ? path : path.parent_path()).string();
}

/// The origin to record. It goes into the lock file, so credentials and signed queries are removed.
std::string origin_of(const std::string& location) {
  if (!is_url(location)) return location;
  const std::string url = without_credentials(location);
  const std::size_t mark = std::min(url.find('?'), url.size());
  const std::string query = ascii_lower(url.substr(mark));
  const bool secret =
      contains_any(query, {"auth", "credential", "key", "pass", "secret", "sig", "token"});
  return url.substr(0, secret ? mark : url.size());
}

std::string file_name_in(const std::string& location) {
  if (!is_url(location)) return fs::path(location).filename().string();
  const std::string path = location.substr(0, location.find_first_of("?#"));
  return path.substr(path.rfind('/') + 1);
}

bool holds_downloads(const fs::path& folder) {
  return std::ranges::any_of(list_folder(folder), [](const fs::path& file) {
    return build_named(file.filename().string()).has_value();
  });
}

bool is_for(const RuntimeBuild& named, const std::string& platform) {
  if (contains(named.origin, "-macosx_") && !platform.starts_with("macos")) return false;
  // A universal wheel names no processor.
  return named.platform.empty() || named.platform == platform;
}

/// In a folder of downloads, the newest archive whose name says that it matches.
std::string archive_in(const fs::path& folder, const RuntimeSpec& spec,
                       const std::string& platform) {
  std::optional<RuntimeBuild> best;
  for (const fs::path& file : list_folder(folder)) {
    const auto named = build_named(file.filename().string());
    if (!named || !is_for(*named, platform)) continue;
    if (!spec.matches(*named) || (spec.flavour.empty() && named->kind() != RuntimeKind::runtime)) {
      continue;
    }
    if (!best || is_older(best->version, named->version)) best = named;
  }
  return (best ? folder / best->origin : folder).string();
}

InstallRequest request_from(std::string location, const RuntimeSpec& spec,
                            const std::string& platform) {
  InstallRequest request{
      .build = {.flavour = spec.flavour, .version = spec.version, .platform = platform}};
  RuntimeBuild& build = request.build;
  if (location == kSystem) {
    if (build.flavour.empty()) build.flavour = kSystem;
    build.source = RuntimeSource::system;
    request.replace = true;
    return request;
  }
  if (is_folder(location)) location = archive_in(location, spec, platform);
  if (find_flavour(spec.flavour) != nullptr && holds_downloads(location)) {
    throw Error(ErrorCode::not_found,
                fmt::format("cannot install {} from `{}`", spec.text(), location),
                fmt::format("none of the downloads there is of that runtime for {}", platform),
                "copy its wheel or release archive there, under its official name");
  }
  request.location = location;
  build.source = is_url(location) ? RuntimeSource::url : RuntimeSource::path;
  build.origin = origin_of(location);
  const auto named = build_named(file_name_in(location));
  if (named && spec.matches(*named)) {
    build.flavour = named->flavour;
    build.version = named->version;
    const CatalogueEntry* entry = find_entry({named->flavour, named->version}, platform);
    if (entry != nullptr && entry->file == named->origin) {
      // Pin it as the official build, so that other machines can download it normally.
      build = entry->build();
      request.trust = Trust::catalogue;
    }
  }
  if (build.flavour.empty()) build.flavour = kCustomFlavour;
  return request;
}

/// Makes a request for an already resolved build take its files from `--from`.
void redirect(InstallRequest& request, const std::string& from) {
  if (from.empty() || from == kSystem) return;
  const RuntimeBuild& build = request.build;
  request.any_source = false;
  request.location = location_of(from);
  if (!is_folder(request.location)) return;
  const fs::path same = fs::path(request.location) / file_name_in(build.origin);
  if (is_file(same) || is_folder(same)) {
    request.location = same.string();
  } else if (is_official(build)) {
    throw Error(ErrorCode::not_found, fmt::format("cannot install {} from `{}`", build.id(), from),
                fmt::format("the folder has no `{}`",
                            build.origin.empty() ? package_of(build) : build.origin),
                "download that file on a machine with a network, and copy it there");
  }
}

void use_source(InstallRequest& request, RuntimeSource source) {
  RuntimeBuild& build = request.build;
  if ((source == RuntimeSource::wheel ? package_of(build) : release_asset(build)).empty()) {
    throw Error(ErrorCode::unsupported,
                fmt::format("there is no official {} of {} for {}", to_string(source), build.id(),
                            build.platform),
                "it is published in another form, or not at all", "leave out `--source`");
  }
  if (build.source != source) {
    request = {.build = {build.flavour, build.version, build.platform, source}};
  }
  request.any_source = false;
}

InstallRequest request_named(const Context& context, const RuntimeSpec& spec,
                             const std::string& platform, const InstallOptions& options) {
  const Pins pins = read_pins(context, platform);
  if (options.locked) {
    const auto pin =
        std::ranges::find_if(pins, [&](const auto& each) { return spec.matches(each); });
    if (pin == pins.end()) reject_unpinned(context, fmt::format("`{}`", spec.text()), platform);
    return request_for_pin(*pin);
  }
  std::vector<Installed> installed = list_installed(context, platform);
  // For an official flavour, `install cpu` asks for the newest, and not for what is there.
  RuntimeSpec exact = spec;
  if (find_flavour(spec.flavour) != nullptr || spec.flavour.empty() || spec.flavour == kSystem) {
    const RuntimeBuild newest = resolve(spec, platform, pins).build;
    exact = {newest.flavour, newest.version};
    if (options.force || options.source || spec.flavour == kSystem) installed.clear();
  }
  InstallRequest request = resolve(exact, platform, options.source ? Pins() : pins, installed);
  if (options.source) use_source(request, *options.source);
  request.replace |= is_pinned(pins, request.build);
  return request;
}

void add_auto(const Context& context, const InstallOptions& options, InstallPlan& plan) {
  Hardware hardware = options.hardware ? *options.hardware : Hardware::probe(context);
  hardware.machine.platform = canonical_platform(hardware.machine.platform);
  if (hardware.machine.platform != plan.platform) {
    hardware = {.machine = {.platform = plan.platform}};
    plan.reasons.emplace_back(
        "Nothing is known of that platform's GPUs; `--hardware` describes them.");
  }
  const auto offers = offers_for(context, plan.platform, options.locked);
  if (offers.empty()) reject_unpinned(context, "a runtime", plan.platform);
  const Choice choice = choose_runtime(hardware, offers);
  if (choice.builds.empty()) {
    throw Error(ErrorCode::unsupported, "no runtime fits this machine", choice.reasons.front(),
                "name one, or install a build of your own with `--from`");
  }
  plan.reasons.insert(plan.reasons.end(), choice.reasons.begin(), choice.reasons.end());
  for (const RuntimeBuild& build : choice.builds) {
    plan.requests.push_back(
        request_named(context, {build.flavour, build.version}, plan.platform, options));
  }
}

void apply_options(InstallRequest& request, const InstallOptions& options) {
  request.force = options.force;
  request.replace |= options.force || options.locked;
  if (!options.compute_capabilities.empty()) request.build.compute_capabilities.clear();
  for (const std::string& each : options.compute_capabilities) {
    request.build.compute_capabilities.push_back(canonical_capability(each));
  }
  const std::string sha256 = ascii_lower(options.sha256);
  if (sha256.empty() || sha256 == request.build.sha256) return;
  request.build.sha256 = sha256;
  request.trust = Trust::given;
}

std::string platform_for(const InstallOptions& options) {
  if (!options.platform.empty()) return canonical_platform(options.platform);
  return canonical_platform(options.hardware ? options.hardware->machine.platform : "");
}

}  // namespace

InstallPlan plan_install(const Context& context, std::string_view spec,
                         const InstallOptions& options) {
  check_options(spec, options);
  InstallPlan plan{.platform = platform_for(options)};
  const Pins pins = read_pins(context, plan.platform);
  const bool own_source = !options.from.empty() && !options.locked && spec != "auto";
  if (own_source) {
    plan.requests = {
        request_from(location_of(options.from), RuntimeSpec::parse(spec), plan.platform)};
  } else if (spec == "auto") {
    add_auto(context, options, plan);
  } else if (spec.empty() && !options.source && (options.locked || !pins.empty())) {
    if (pins.empty()) reject_unpinned(context, "a runtime", plan.platform);
    for (const RuntimeBuild& pin : pins) {
      plan.requests.push_back(request_for_pin(pin));
      plan.requests.back().replace = true;
    }
  } else {
    plan.requests = {request_named(context, RuntimeSpec::parse(spec), plan.platform, options)};
  }
  for (InstallRequest& request : plan.requests) {
    if (!own_source) redirect(request, options.from);
    apply_options(request, options);
  }
  return plan;
}

std::vector<InstallRequest> plan_cuda_libraries(const Context& context, int cuda,
                                                const std::string& platform,
                                                const InstallOptions& options) {
  std::vector<RuntimeSpec> specs;
  for (const RuntimeInfo& each : available_runtimes(platform)) {
    const RuntimeBuild& build = each.build;
    if (build.kind() == RuntimeKind::library && cuda_major_of(build.flavour) == cuda) {
      specs.push_back({build.flavour});
    }
  }
  const Pins pins = read_pins(context, platform);
  const std::string tensorrt = fmt::format("tensorrt-cu{}-libs", cuda);
  const bool pinned = std::ranges::count(pins, tensorrt, &RuntimeBuild::flavour) > 0;
  if (options.tensorrt && (pinned || !options.locked)) {
    specs.push_back({tensorrt, pinned ? "" : kTensorRtVersion});
  }

  const bool from_folder = holds_downloads(options.from);
  std::vector<InstallRequest> requests;
  for (const RuntimeSpec& spec : specs) {
    InstallRequest request =
        request_named(context, spec, platform, {.locked = options.locked, .force = options.force});
    if (from_folder && request.build.sha256.empty()) {
      const std::string archive =
          archive_in(location_of(options.from), {spec.flavour, "10"}, platform);
      if (is_file(archive)) request = request_from(archive, {spec.flavour}, platform);
    } else if (from_folder) {
      redirect(request, options.from);
    }
    apply_options(request, {.locked = options.locked, .force = options.force});
    requests.push_back(std::move(request));
  }
  return requests;
}

bool is_tensorrt_package(const RuntimeBuild& build) {
  return build.kind() == RuntimeKind::library && build.flavour.starts_with("tensorrt-");
}

}  // namespace ortune
