#include "runtimes/install/identify.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/platform/system.h"
#include "base/strings.h"
#include "base/version_number.h"
#include "ort/library.h"
#include "ortune/error.h"
#include "runtimes/binary/binary.h"
#include "runtimes/build.h"
#include "runtimes/structure.h"

namespace ortune {
namespace {

[[noreturn]] void reject(const RuntimeBuild& build, std::string cause, std::string hint) {
  throw Error(ErrorCode::integrity,
              fmt::format("cannot install `{}` as {}", build.origin, build.id()), std::move(cause),
              std::move(hint));
}

std::string main_library(const Installed& staged) {
  const RuntimeKind kind = staged.build.kind();
  const char* entry = kind == RuntimeKind::runtime ? "OrtGetApiBase" : "CreateEpFactories";
  std::string named;
  for (const StoredFile& file : staged.files) {
    if (kind == RuntimeKind::library && is_library_name(file.name)) return {};
    const auto binary = read_binary(staged.content() / file.name);
    if (binary && binary->exports.contains(entry)) return file.name;
    if (kind == RuntimeKind::runtime && is_runtime_library(file.name)) named = file.name;
  }
  if (!named.empty()) return named;  // check_structure() says what is wrong with it.
  reject(staged.build, fmt::format("it has no library that exports `{}`", entry),
         "build ONNX Runtime with `--build_shared_lib`; the name of a plugin must start with "
         "`plugin-`");
}

/// From `libonnxruntime.so.1.24.1` or `libonnxruntime.1.24.1.dylib`.
std::string version_in_name(const std::string& name) {
  const std::size_t start = std::min(name.find_first_of("0123456789"), name.size());
  const std::vector<int> numbers = version_numbers(std::string_view(name).substr(start));
  return numbers.size() == 3 ? fmt::format("{}.{}.{}", numbers[0], numbers[1], numbers[2]) : "";
}

/// Loads the library to read its version. For another platform, the file's name has to do.
std::string ask_version(Installed& staged) {
  if (staged.build.kind() != RuntimeKind::runtime) return {};
  if (staged.build.platform != platform::name()) return version_in_name(staged.library);
  const auto library = ort::Library::load(staged.content() / staged.library);
  staged.providers = library->providers();
  return ascii_lower(library->version());
}

}  // namespace

void identify(Installed& staged) {
  RuntimeBuild& build = staged.build;
  staged.library = main_library(staged);
  if (const auto problems = check_structure(staged); !problems.empty()) {
    reject(build,
           fmt::format("`{}`: {}", problems[0].file.filename().string(), problems[0].problem),
           "check the flavour and `--platform`; a build of your own can have any other name");
  }
  if (staged.trust == Trust::catalogue) return;
  const std::string actual = ask_version(staged);
  // A version such as `1.24.0+avx512` is more specific than the library's own, so it is kept.
  const bool extends = !actual.empty() && version_numbers(build.version) == version_numbers(actual);
  if (!actual.empty() && !extends) {
    if (!RuntimeSpec{.version = build.version}.matches({.version = actual})) {
      reject(build, fmt::format("its version is {}", actual),
             "leave out the version, or correct it");
    }
    build.version = actual;
  }
  if (build.version.empty()) {
    reject(build, "its files do not tell its version", "name it like `NAME@1.24.0`");
  }
  if (const std::string problem = problem_with(build); !problem.empty()) {
    reject(build, problem, "give it a plain name and version");
  }
}

}  // namespace ortune
