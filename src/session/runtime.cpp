#include "ortune/runtime.h"

#include <utility>

#include "runtimes/locate.h"
#include "session/runtime_access.h"

namespace ortune {

struct Runtime::Impl {
  std::string id;
  std::filesystem::path path;
  std::shared_ptr<const ort::Library> library;
};

Runtime::Runtime(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

Runtime Runtime::open(const Context& context, std::string_view spec) {
  const RuntimeFile file = locate_runtime(context, spec);
  const auto library = ort::Library::load(file.library);
  return Runtime(std::make_shared<const Impl>(Impl{
      .id = file.flavour + "@" + library->version(), .path = file.library, .library = library}));
}

const std::string& Runtime::id() const noexcept { return impl_->id; }
const std::string& Runtime::version() const noexcept { return impl_->library->version(); }
const std::filesystem::path& Runtime::path() const noexcept { return impl_->path; }

const std::shared_ptr<const ort::Library>& RuntimeAccess::library(const Runtime& runtime) {
  return runtime.impl_->library;
}

}  // namespace ortune
