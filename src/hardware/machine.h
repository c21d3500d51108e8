#pragma once

#include <cstdint>

#include "ortune/plan.h"

namespace ortune {

Machine probe_machine();

/// Memory that this process and its children may still take.
std::uint64_t usable_memory();

}  // namespace ortune
