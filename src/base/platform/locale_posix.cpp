#include <clocale>

#include "base/platform/locale.h"

#ifdef __APPLE__
#include <xlocale.h>
#endif

namespace ortune::platform {
namespace {

#ifdef __APPLE__
constexpr const char* kName = "UTF-8";
#else
constexpr const char* kName = "C.UTF-8";
#endif

}  // namespace

Utf8Locale::Utf8Locale() {
  static auto* const utf8 = ::newlocale(LC_CTYPE_MASK, kName, nullptr);
  previous_ = ::uselocale(utf8);
}

Utf8Locale::~Utf8Locale() { ::uselocale(static_cast<locale_t>(previous_)); }

}  // namespace ortune::platform
