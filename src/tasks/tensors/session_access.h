#pragma once

#include "ortune/session.h"
#include "tasks/loading.h"

namespace ortune {

struct SessionAccess {
  static const Loaded& loaded(const Session& session);
};

}  // namespace ortune
