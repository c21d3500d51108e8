#pragma once

#include <cstdint>

#include "ortune/plan.h"

namespace ortune {

Machine probe_machine();

/// Whether this process may run on only some of the machine's processors.
bool is_confined();

/// Memory that this process and its children may still take.
std::uint64_t usable_memory();

}  // namespace ortune
