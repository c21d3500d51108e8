#include <clocale>
#include <memory>
#include <string>

#include "base/platform/locale.h"

namespace ortune::platform {
namespace {

struct Previous {
  int scope;
  std::string name;
};

}  // namespace

Utf8Locale::Utf8Locale() {
  const int scope = ::_configthreadlocale(_ENABLE_PER_THREAD_LOCALE);
  previous_ = new Previous{.scope = scope, .name = std::setlocale(LC_CTYPE, nullptr)};
  std::setlocale(LC_CTYPE, ".UTF-8");
}

Utf8Locale::~Utf8Locale() {
  const std::unique_ptr<const Previous> previous(static_cast<Previous*>(previous_));
  std::setlocale(LC_CTYPE, previous->name.c_str());
  ::_configthreadlocale(previous->scope);
}

}  // namespace ortune::platform
