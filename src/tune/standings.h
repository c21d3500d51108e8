#pragma once

#include <cstddef>
#include <vector>

#include "ortune/tune.h"
#include "tune/field.h"

namespace ortune {

struct Outcome {
  std::size_t anchor = 0;  ///< The starting point, which ran in every round.
  std::size_t chosen = 0;
  int first_final_round = 0;
};

/// The rows of the report. Rounds of the final are used alone where there are enough of them: they
/// are longer, and they played no part in picking the winner, so they do not flatter it.
std::vector<Trial> standings(const Field& field, const Outcome& outcome);

}  // namespace ortune
