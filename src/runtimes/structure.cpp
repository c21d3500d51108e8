#include "runtimes/structure.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/named.h"
#include "base/strings.h"
#include "runtimes/binary/binary.h"
#include "runtimes/flavours.h"

namespace ortune {
namespace {

std::vector<std::string> required_exports(const RuntimeBuild& build, const Flavour* flavour) {
  if (build.kind() == RuntimeKind::plugin) return {"CreateEpFactories", "ReleaseEpFactory"};
  std::vector<std::string> names{"OrtGetApiBase"};
  if (flavour == nullptr) return names;
  const bool has_coreml = build.flavour == "cpu" && build.platform.starts_with("macos");
  if (const std::string_view symbol = has_coreml ? "CoreML" : flavour->symbol; !symbol.empty()) {
    names.push_back(fmt::format("OrtSessionOptionsAppendExecutionProvider_{}", symbol));
  }
  return names;
}

std::string provider_problem(const Binary& binary, const Flavour& flavour) {
  if (!binary.exports.contains("GetProvider") && !binary.exports.contains("CreateEpFactories")) {
    return "it does not export `GetProvider`";
  }
  const int cuda = cuda_major_of(binary);
  if (cuda == 0 || cuda == flavour.cuda) return {};
  return fmt::format("it is built for CUDA {}, not {}", cuda, flavour.cuda);
}

std::string problem_in(const Installed& installed, const std::string& name,
                       const std::string& provider) {
  const RuntimeBuild& build = installed.build;
  const auto binary = read_binary(installed.content() / name);
  if (!binary) return "it is not a shared library, or is cut short";
  if (std::ranges::count(binary->platforms, build.platform) == 0) {
    return fmt::format("it is a library for {} ({}), not for {}",
                       fmt::join(binary->platforms, " and "), binary->format, build.platform);
  }
  const Flavour* flavour = find_flavour(build.flavour);
  if (name == provider) return provider_problem(*binary, *flavour);
  if (name != installed.library) return {};
  std::vector<std::string> missing = required_exports(build, flavour);
  std::erase_if(missing, [&](const std::string& each) { return binary->exports.contains(each); });
  return missing.empty() ? "" : fmt::format("it does not export {}", quoted_list(missing));
}

}  // namespace

std::vector<FileProblem> check_structure(const Installed& installed) {
  const RuntimeBuild& build = installed.build;
  std::vector<FileProblem> problems;
  std::string provider;
  if (const Flavour* flavour = find_flavour(build.flavour);
      flavour != nullptr && !flavour->library.empty()) {
    provider = provider_library_name(flavour->library, build.platform);
    if (find_named(installed.files, provider) == nullptr) {
      problems.push_back({installed.content() / provider,
                          fmt::format("it is missing, so this is no `{}` build", build.flavour)});
    }
  }
  for (const StoredFile& file : installed.files) {
    // Skip vendors' libraries, which may be built for an accelerator instead of a host platform.
    const bool own = contains(file.name, "onnxruntime") || build.kind() == RuntimeKind::library;
    if (file.name != installed.library && (!own || !is_library_name(file.name))) continue;
    std::string problem = problem_in(installed, file.name, provider);
    if (!problem.empty()) problems.push_back({installed.content() / file.name, std::move(problem)});
  }
  return problems;
}

bool is_runtime_library(std::string_view name) {
  return is_library_name(name) && library_stem(name) == "onnxruntime";
}

}  // namespace ortune
