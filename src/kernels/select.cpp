#include "kernels/select.h"

#include <algorithm>

#include "hardware/machine.h"

namespace ortune::kernels {

const std::vector<const KernelSet*>& usable_kernels() {
  static const std::vector<const KernelSet*> sets = [] {
    const std::vector<std::string> features = probe_machine().features;
    std::vector<const KernelSet*> found;
    [[maybe_unused]] const auto offer = [&](const KernelSet& set) {
      if (std::ranges::count(features, set.name) > 0) found.push_back(&set);
    };
#ifdef ORTUNE_X86_KERNELS
    if (std::ranges::count(features, "fma") > 0) {
      offer(kAvx512Vnni);
      offer(kAvxVnni);
      offer(kAvx2);
    }
#elif defined(ORTUNE_ARM_KERNELS)
    offer(kNeonDot);
#endif
    found.push_back(&kReference);
    return found;
  }();
  return sets;
}

}  // namespace ortune::kernels
