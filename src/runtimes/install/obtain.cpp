#include "runtimes/install/obtain.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/files.h"
#include "base/platform/system.h"
#include "base/strings.h"
#include "ortune/error.h"
#include "runtimes/catalogue.h"
#include "runtimes/flavours.h"
#include "runtimes/install/pip.h"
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

Obtained from_wheel(const Context& context, const InstallRequest& request,
                    const fs::path& staging) {
  RuntimeBuild build = request.build;
  require_network(context, build);
  try {
    const CatalogueEntry* entry = find_entry(build);
    const fs::path wheel =
        download_wheel(context,
                       {label_of(build), fmt::format("{}=={}", package_of(build), build.version),
                        selection_arguments(build), kPipHint, entry != nullptr ? entry->size : 0},
                       staging);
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
