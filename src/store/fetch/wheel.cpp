#include <fmt/format.h>

#include <algorithm>

#include "base/files.h"
#include "base/platform/process.h"
#include "base/strings.h"
#include "ortune/error.h"
#include "store/fetch/checksum.h"
#include "store/fetch/fetch.h"
#include "store/store.h"
#include "store/zip/zip.h"

namespace ortune {
namespace {

constexpr const char* kOwnLibraryHint =
    "or pass `--runtime` the path of an ONNX Runtime library that is already here";

/// An empty folder that is removed with its content.
class Staging {
 public:
  explicit Staging(fs::path path) : path_(std::move(path)) {
    remove();
    make_folder(path_);
  }
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  ~Staging() { remove(); }

  [[nodiscard]] const fs::path& path() const { return path_; }

 private:
  void remove() const {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  fs::path path_;
};

/// The largest wheel under `folder`, whole or still growing.
std::pair<fs::path, std::uint64_t> find_wheel(const fs::path& folder) {
  std::pair<fs::path, std::uint64_t> largest;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (entry->path().extension() != ".whl") continue;
    const std::uint64_t size = entry->file_size(error);
    if (!error && size >= largest.second) largest = {entry->path(), size};
  }
  return largest;
}

std::string last_lines(std::string_view output) {
  const auto lines = split(trim(output), '\n');
  // With no network pip ends on "no matching distribution"; the reason is in an earlier line.
  const auto retry = std::ranges::find_if(
      lines, [](const std::string& line) { return line.find("Retrying") != std::string::npos; });
  return retry == lines.end() ? lines.back() : "it cannot reach the package index: " + *retry;
}

fs::path download_with_pip(const Context& context, const WheelRequest& request,
                           const fs::path& staging) {
  const fs::path wheels = staging / "wheels";
  const platform::Command command{
      .arguments = {"python3", "-m", "pip", "download", "--quiet", "--no-input", "--no-deps",
                    "--no-cache-dir", "--disable-pip-version-check", "--retries=2",
                    "--only-binary=:all:", "--implementation=cp",
                    "--python-version=" + request.python, "--platform=" + request.platform_tag,
                    "--dest=" + wheels.string(), request.requirement},
      // pip reports no progress to a program, but its temporary file can be watched.
      .environment = {"TMPDIR=" + staging.string(), "PYTHONSAFEPATH=1",
                      "PIP_REQUIRE_VIRTUALENV=0"}};
  const std::string failure = fmt::format("cannot download {}", request.label);
  std::optional<platform::Process> pip;
  try {
    pip.emplace(command);
  } catch (const Error& error) {
    throw Error(error.code(), failure, fmt::format("{}: {}", error.message(), error.cause()),
                fmt::format("install Python 3 with pip, {}", kOwnLibraryHint));
  }

  Progress progress{.label = request.label, .unit = Progress::Unit::bytes, .total = request.size};
  std::string_view nothing;
  std::string ignored;
  while (pip->exchange(nothing, ignored, 0.1)) {
    progress.done = std::max(progress.done, find_wheel(staging).second);
    context.report(progress);
  }
  const bool success = pip->wait().success;
  const auto [wheel, size] = find_wheel(wheels);
  if (!success || wheel.empty()) {
    throw Error(ErrorCode::network, failure,
                "`python3 -m pip` failed: " + last_lines(pip->output()),
                fmt::format("check that pip is installed and online, {}", kOwnLibraryHint));
  }
  progress.done = size;
  progress.finished = true;
  context.report(progress);
  return wheel;
}

void unpack(const WheelRequest& request, const fs::path& wheel, const fs::path& folder) {
  make_folder(folder);
  std::vector<std::string> missing = request.members;
  for (ZipReader zip(wheel); const auto name = zip.next();) {
    if (std::erase(missing, *name) == 0) continue;
    const auto file = platform::File::append(folder / fs::path(*name).filename());
    std::vector<char> buffer(std::size_t{1} << 20U);
    while (const std::size_t length = zip.read(buffer)) file.write({buffer.data(), length});
    file.sync();
  }
  if (!missing.empty()) {
    throw Error(ErrorCode::integrity, fmt::format("cannot unpack {}", request.label),
                fmt::format("the wheel lacks {}", quoted_list(missing)),
                fmt::format("report this, {}", kOwnLibraryHint));
  }
}

}  // namespace

void fetch_wheel(const Context& context, const WheelRequest& request) {
  const fs::path destination = request.destination;
  const auto lock = lock_path(context, destination);
  if (std::ranges::all_of(request.members, [&](const fs::path& member) {
        return is_file(destination / member.filename());
      })) {
    return;
  }

  const Staging staging(destination.parent_path() /
                        ("." + destination.filename().string() + ".partial"));
  const fs::path wheel = download_with_pip(context, request, staging.path());
  if (const std::string actual = sha256_of(wheel); actual != request.sha256) {
    throw Error(ErrorCode::integrity,
                fmt::format("the download of {} is not the pinned file", request.label),
                fmt::format("its SHA-256 is {}, not {}", actual, request.sha256),
                "run again; if it repeats, check the index and find-links that pip is set to use");
  }
  unpack(request, wheel, staging.path() / "files");
  if (is_folder(destination)) move_path(destination, staging.path() / "incomplete");
  move_path(staging.path() / "files", destination);
}

}  // namespace ortune
