#pragma once

#include <memory>

#include "ort/library.h"
#include "ortune/runtime.h"
#include "runtimes/installed.h"

namespace ortune {

/// The parts of Runtime that only the library sees.
struct RuntimeAccess {
  static const std::shared_ptr<const ort::Library>& library(const Runtime& runtime);
  static const Installed& installed(const Runtime& runtime);
};

}  // namespace ortune
