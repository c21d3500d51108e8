#include "kernels/select.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/platform/system.h"
#include "base/strings.h"
#include "hardware/machine.h"
#include "ortune/error.h"

namespace ortune::kernels {
namespace {

/// The fastest first.
std::vector<const KernelSet*> usable_kernels() {
  const std::vector<std::string> features = probe_machine().features;
  [[maybe_unused]] const auto has = [&](const char* feature) {
    return std::ranges::count(features, feature) > 0;
  };
  std::vector<const KernelSet*> found;
#ifdef ORTUNE_X86_KERNELS
  if (has("avx2") && has("fma")) {
    if (has("avx512_vnni")) found.push_back(&kAvx512Vnni);
    if (has_avx512bw()) found.push_back(&kAvx512);
    if (has("avx_vnni")) found.push_back(&kAvxVnni);
    found.push_back(&kAvx2);
  }
#elif defined(ORTUNE_ARM_KERNELS)
  if (has("neon_dot")) found.push_back(&kNeonDot);
#endif
  found.push_back(&kReference);
  return found;
}

const KernelSet& choose_kernels() {
  const std::string wanted = platform::get_variable("ORTUNE_KERNELS").value_or("");
  std::vector<std::string> names;
  for (const KernelSet* set : usable_kernels()) {
    if (wanted.empty() || wanted == set->name) return *set;
    names.emplace_back(set->name);
  }
  throw Error(ErrorCode::invalid_argument, fmt::format("cannot use the kernels `{}`", wanted),
              fmt::format("this processor runs only {}", quoted_list(names)),
              "set ORTUNE_KERNELS to one of those, or unset it");
}

}  // namespace

const KernelSet& chosen_kernels() {
  static const KernelSet& set = choose_kernels();
  return set;
}

}  // namespace ortune::kernels
