#include "base/platform/processor.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace ortune::platform {

bool has_avx_vnni() {
#ifdef __x86_64__
  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;
  return __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) != 0 && (eax & (1U << 4U)) != 0;
#else
  return false;
#endif
}

}  // namespace ortune::platform
