#pragma once

// Fits the search to the model, its inputs and the machine.

#include <cstddef>

#include "tune/field.h"
#include "tune/prepare.h"
#include "tune/space.h"

namespace ortune {

/// ONNX Runtime with its options left alone, but for two. Left to count its own threads it would
/// pin them to cores that the candidates may not use, and some models load only at a lower level.
Settings plain_settings(const Overrides& fixed, int cores);

/// All but `start_seconds`. For texts, a block is also the baseline's batch.
Scale scale_for(const Job& job, const Survey& survey, double budget, int cores);

/// How many challengers there is memory for at once.
std::size_t heat_size(const Model& model);

/// 0 unless the rows are independent.
std::size_t rows_a_call(const Job& job);

Space space_for(const Prepared& prepared, const Job& job, const Scale& scale,
                const TuneOptions& options, int cores, const Providers& providers);

/// The scale for a provider that takes this long for a typical unit.
Scale at_pace(Scale scale, double unit_seconds);

}  // namespace ortune
