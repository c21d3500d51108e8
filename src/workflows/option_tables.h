#pragma once

#include "ortune/batcher.h"
#include "ortune/bench.h"
#include "ortune/doctor.h"
#include "ortune/runtime_store.h"
#include "ortune/tune.h"
#include "plan/option_tables.h"
#include "schema/options.h"

namespace ortune {

// The tables of the options that only fronts give by name.

template <>
ORTUNE_API const Schema& schema_of<ContextOptions>();
template <>
ORTUNE_API const Schema& schema_of<ModelOptions>();
template <>
ORTUNE_API const Schema& schema_of<BatcherOptions>();
template <>
ORTUNE_API const Schema& schema_of<TuneOptions>();
template <>
ORTUNE_API const Schema& schema_of<BenchOptions>();
template <>
ORTUNE_API const Schema& schema_of<DoctorOptions>();
template <>
ORTUNE_API const Schema& schema_of<InstallOptions>();

}  // namespace ortune
