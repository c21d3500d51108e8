#include "runtimes/install/obtain.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/files.h"
#include "base/platform/process.h"
#include "base/platform/system.h"
#include "base/strings.h"
#include "ortune/error.h"
#include "runtimes/catalogue.h"
#include "runtimes/flavours.h"
#include "runtimes/library_folders.h"
#include "runtimes/requests.h"
#include "store/fetch/fetch.h"
#include "store/fetch/http.h"

namespace ortune {
namespace {

using Strings = std::vector<std::string>;

constexpr const char* kPipHint =
    "check the version, and that Python 3 with pip is installed and online; or copy the file here "
    "and pass it to `ortune runtime install --from`";
constexpr const char* kFromHint =
    "or copy the file here and pass it to `ortune runtime install --from`";

void require_network(const Context& context, const RuntimeBuild& build) {
  if (!context.options().offline) return;
  throw Error(ErrorCode::network, fmt::format("cannot fetch {}", label_of(build)),
              "it is not in the store, and offline mode is on",
              fmt::format("run once without `--offline` and ORTUNE_OFFLINE, {}", kFromHint));
}

fs::path download(const Context& context, const std::string& url, const RuntimeBuild& build,
                  const fs::path& staging) {
  require_network(context, build);
  const std::string path = url.substr(0, url.find_first_of("?#"));
  const std::string name = path.substr(path.rfind('/') + 1);
  make_folder(staging / "download");
  fs::path file = staging / "download" / (is_contained_path(name) && name != "." ? name : "file");
  if (const int status = fetch_unknown(context, url, file, label_of(build)); status != kHttpOk) {
    throw Error(ErrorCode::network, fmt::format("cannot download {}", label_of(build)),
                fmt::format("{} answered HTTP {}", without_credentials(url), status),
                fmt::format("check the version and the address, {}", kFromHint));
  }
  return file;
}

Obtained from_release(const Context& context, RuntimeBuild build, Trust trust,
                      const fs::path& staging) {
  build.source = RuntimeSource::release;
  if (build.origin.empty()) build.origin = release_asset(build);
  std::string base = context.options().releases_url;
  if (base.ends_with('/')) base.pop_back();
  const std::string url = fmt::format("{}/v{}/{}", base, build.version, build.origin);
  return {download(context, url, build, staging), build, trust};
}

Strings usual_tags(const std::string& platform) {
  const bool arm = platform.ends_with("arm64");
  if (platform.starts_with("windows")) return {arm ? "win_arm64" : "win_amd64"};
  // pip adds the older versions of macOS by itself, but not those of glibc.
  if (platform.starts_with("macos")) return {arm ? "macosx_26_0_arm64" : "macosx_26_0_x86_64"};
  Strings tags;
  for (const int glibc : {17, 27, 28, 31, 34, 35, 38, 39}) {
    tags.push_back(fmt::format("manylinux_2_{}_{}", glibc, arm ? "aarch64" : "x86_64"));
  }
  return tags;
}

/// The pip arguments that select the wheel named in `build.origin`, or else the platform's usual
/// one.
Strings selection_arguments(const RuntimeBuild& build) {
  // The index has only a small source package for TensorRT, whose build fetches NVIDIA's wheel.
  if (is_tensorrt_package(build) && build.platform == platform::name()) {
    return {"wheel", "--wheel-dir"};
  }
  std::string python = "3.12";
  Strings tags = usual_tags(build.platform);
  if (const Strings parts = split(build.origin.substr(0, build.origin.rfind('.')), '-');
      parts.size() >= 5) {
    const std::string& interpreter = parts[parts.size() - 3];
    if (interpreter.starts_with("cp3")) python = "3." + interpreter.substr(3);
    tags = split(parts.back(), '.');
  }
  Strings words{"download", "--only-binary=:all:", "--implementation=cp",
                "--python-version=" + python};
  for (const std::string& tag : tags) words.push_back("--platform=" + tag);
  words.emplace_back("--dest");
  return words;
}

/// The largest wheel under `folder`, whole or still growing.
std::pair<fs::path, std::uint64_t> find_wheel(const fs::path& folder) {
  std::pair<fs::path, std::uint64_t> largest;
  for (const fs::path& file : list_files_below(folder)) {
    const auto size = file.extension() == ".whl" ? size_of_file(file) : std::nullopt;
    if (size && *size >= largest.second) largest = {file, *size};
  }
  return largest;
}

Error pip_failure(std::string_view output, const std::string& message) {
  const Strings lines = split(trim(output), '\n');
  for (const std::string& line : lines) {
    if (contains_any(line, {"No space left", "quota exceeded", "File too large"})) {
      return {ErrorCode::io, message, std::string(trim(line)),
              "free some space, or use another disk; ORTUNE_HOME moves the store"};
    }
  }
  if (contains(output, "DO NOT MATCH THE HASHES") || contains(output, "is invalid")) {
    return {ErrorCode::integrity, message, "pip found the wheel damaged or cut off",
            "run again; if it repeats, check the index and find-links that pip is set to use"};
  }
  // With no network pip ends on "no matching distribution"; the reason is in an earlier line.
  const auto retry =
      std::ranges::find_if(lines, [](const auto& line) { return contains(line, "Retrying"); });
  return {ErrorCode::network, message,
          retry == lines.end() ? "pip failed: " + lines.back()
                               : "pip cannot reach the package index: " + *retry,
          kPipHint};
}

/// Downloads a build's wheel into `staging` with pip, so that the user's mirror and proxy apply.
/// Throws Error: `network` if pip is missing or finds no wheel, and `io` if the disk is full.
fs::path download_wheel(const Context& context, const RuntimeBuild& build,
                        const fs::path& staging) {
  const fs::path wheels = staging / "wheels";
  platform::Command command{
      .arguments = {platform::name().starts_with("windows") ? "python" : "python3", "-m", "pip"},
      // pip reports no progress to a program, but its temporary file can be watched.
      .environment = {"TMPDIR=" + staging.string(), "PYTHONSAFEPATH=1",
                      "PIP_REQUIRE_VIRTUALENV=0"}};
  for (std::string& word : selection_arguments(build)) command.arguments.push_back(std::move(word));
  command.arguments.insert(command.arguments.end(),
                           {wheels.string(), "--quiet", "--no-input", "--no-deps", "--no-cache-dir",
                            "--disable-pip-version-check", "--retries=2",
                            fmt::format("{}=={}", package_of(build), build.version)});
  const std::string message = fmt::format("cannot download {}", label_of(build));
  std::optional<platform::Process> pip;
  try {
    pip.emplace(command);
  } catch (const Error& error) {
    throw Error(ErrorCode::network, message,
                fmt::format("pip is needed, and ortune {}: {}", error.message(), error.cause()),
                kPipHint);
  }

  const CatalogueEntry* entry = find_entry(build);
  Progress progress{.label = label_of(build),
                    .unit = Progress::Unit::bytes,
                    .total = entry != nullptr ? entry->size : 0};
  std::string_view nothing;
  std::string ignored;
  while (pip->exchange(nothing, ignored, 0.1)) {
    progress.done = std::max(progress.done, find_wheel(staging).second);
    context.report(progress);
  }
  const bool success = pip->wait().success;
  const auto [wheel, size] = find_wheel(wheels);
  if (!success || wheel.empty()) throw pip_failure(pip->output(), message);
  progress.done = size;
  progress.finished = true;
  context.report(progress);
  return wheel;
}

Obtained from_wheel(const Context& context, const InstallRequest& request,
                    const fs::path& staging) {
  RuntimeBuild build = request.build;
  require_network(context, build);
  try {
    const fs::path wheel = download_wheel(context, build, staging);
    build.origin = wheel.filename().string();
    return {wheel, build, request.trust};
  } catch (const Error& pip) {
    if (!request.any_source || pip.code() != ErrorCode::network || release_asset(build).empty()) {
      throw;
    }
    context.log(LogLevel::warning,
                fmt::format("trying the release archive, since {}", pip.cause()));
    build.origin.clear();
    if (request.trust != Trust::given) build.sha256.clear();
    try {
      return from_release(context, build, build.sha256.empty() ? Trust::first_use : Trust::given,
                          staging);
    } catch (const Error& release) {
      if (release.code() != ErrorCode::network) throw;
      throw Error(ErrorCode::network, pip.message(),
                  fmt::format("{}; for the release archive, {}", pip.cause(), release.cause()),
                  pip.hint());
    }
  }
}

}  // namespace

Obtained obtain(const Context& context, const InstallRequest& request, const fs::path& staging) {
  RuntimeBuild build = request.build;
  if (build.source == RuntimeSource::system) {
    if (build.platform != platform::name()) {
      throw Error(ErrorCode::invalid_argument, "cannot take a runtime from this system",
                  fmt::format("this is not {}", build.platform), "leave out `--platform`");
    }
    if (!is_file(build.origin)) build.origin = find_system_runtime(context).string();
    return {build.origin, build, request.trust};
  }
  const std::string& location =
      request.location.empty() && !is_official(build) ? build.origin : request.location;
  if (location.empty()) {
    return build.source == RuntimeSource::wheel
               ? from_wheel(context, request, staging)
               : from_release(context, build, request.trust, staging);
  }
  if (contains(location, "://")) {
    return {download(context, location, build, staging), build, request.trust};
  }
  if (!is_file(location) && !is_folder(location)) {
    throw Error(ErrorCode::not_found, fmt::format("cannot install {}", build.id()),
                fmt::format("it came from `{}`, which is not there", location),
                "pass `--from` the place where it is now");
  }
  return {location, build, request.trust};
}

std::string label_of(const RuntimeBuild& build) {
  return build.kind() == RuntimeKind::runtime ? "ONNX Runtime " + build.id() : build.id();
}

}  // namespace ortune
