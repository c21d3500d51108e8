#include "tune/precision/held_out.h"

#include <algorithm>
#include <numeric>
#include <random>

#include "batch/rows.h"
#include "tasks/names.h"

namespace ortune {
namespace {

/// In items.
struct Sizes {
  std::size_t least_calibration;
  std::size_t most_calibration;
  std::size_t least_held_out;
  std::size_t most_held_out;
};

constexpr Sizes kTexts{32, 256, 64, 1024};
constexpr Sizes kRows{16, 64, 100, 512};
constexpr Sizes kClips{1, 4, 8, 64};

/// Takes the units from `first` on, until they come to `items`.
Job take(const Job& real, std::size_t first, std::size_t items) {
  Job part = real;
  part.texts.clear();
  part.calls.clear();
  for (std::size_t unit = first; unit < real.units() && items_in(part) < items; ++unit) {
    if (real.is_text()) {
      part.texts.push_back(real.texts[unit]);
    } else {
      part.calls.push_back(real.calls[unit]);
    }
  }
  part.checked.resize(part.units());
  std::iota(part.checked.begin(), part.checked.end(), 0);
  return part;
}

}  // namespace

std::size_t items_in(const Job& job) {
  if (!job.independent_rows) return job.units();
  std::size_t rows = 0;
  for (const Tensors& call : job.calls) rows += batch_rows(job.model.info(), call);
  return rows;
}

Split split_inputs(Job real, const Job& surveyed, std::size_t affordable) {
  real.independent_rows = real.by_row = surveyed.independent_rows;
  real.target = surveyed.target;
  if (real.independent_rows || real.task == kClassifyTask) {
    const std::size_t rows = batch_rows(real.model.info(), surveyed.calls[0]);
    real.calls = cut_calls(
        real, std::clamp<std::size_t>(items_in(real) / 16, 1, std::max<std::size_t>(1, rows)));
  }
  std::ranges::shuffle(real.texts, std::mt19937());
  std::ranges::shuffle(real.calls, std::mt19937());

  Sizes sizes = real.is_text() ? kTexts : kRows;
  if (real.task == kTranscribeTask) sizes = kClips;
  const std::size_t calibrated =
      std::min(std::clamp(affordable / 2, sizes.least_calibration, sizes.most_calibration),
               std::max<std::size_t>(1, items_in(real) / 4));
  Job calibration = take(real, 0, calibrated);
  Job held_out = take(real, calibration.units(),
                      std::clamp(affordable, sizes.least_held_out, sizes.most_held_out));
  return {std::move(calibration), std::move(held_out)};
}

}  // namespace ortune
