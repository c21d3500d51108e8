#pragma once

#include <cstdint>
#include <optional>

#include "ortune/machine.h"

namespace ortune {

int physical_cores();

/// The minimum of the physical cores, the allowed processors and a cgroup's quota.
int usable_cores(int physical, int allowed, std::optional<double> quota);

Machine probe_machine();

/// It is not among Machine::features, because plans are found by those.
bool has_avx512bw();

/// Whether this process may run on only some of the machine's processors.
bool is_confined();

/// Memory that this process and its children may still take.
std::uint64_t usable_memory();

}  // namespace ortune
