#include "ortune/runtime.h"

#include <fmt/format.h>

#include <utility>

#include "engine/runtime_access.h"
#include "ortune/error.h"
#include "runtimes/build.h"
#include "runtimes/dependencies.h"
#include "runtimes/locate.h"

namespace ortune {

struct Runtime::Impl {
  std::string id;
  std::filesystem::path path;
  Installed installed;
  std::shared_ptr<const ort::Library> library;
};

Runtime::Runtime(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

Runtime Runtime::open(const Context& context, std::string_view spec) {
  Installed installed = locate_runtime(context, spec);
  const std::filesystem::path path = installed.info().path;
  if (installed.build.kind() != RuntimeKind::runtime) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("`{}` is not a runtime", installed.build.id()),
                fmt::format("it is a {}", to_string(installed.build.kind())),
                "once it is installed, `--provider` finds it by itself");
  }
  // A custom build may have built-in providers, whose libraries must be loaded first.
  if (!is_official(installed.build)) {
    preload(context, find_dependencies({.library = path}, library_folders(context)).libraries);
  }
  const auto library = ort::Library::load(path);
  if (installed.build.version.empty()) installed.build.version = library->version();
  installed.providers = library->providers();
  return Runtime(std::make_shared<const Impl>(
      Impl{.id = installed.build.id(), .path = path, .installed = installed, .library = library}));
}

const std::string& Runtime::id() const noexcept { return impl_->id; }
const std::string& Runtime::version() const noexcept { return impl_->library->version(); }
const std::filesystem::path& Runtime::path() const noexcept { return impl_->path; }

const std::shared_ptr<const ort::Library>& RuntimeAccess::library(const Runtime& runtime) {
  return runtime.impl_->library;
}

const Installed& RuntimeAccess::installed(const Runtime& runtime) {
  return runtime.impl_->installed;
}

}  // namespace ortune
