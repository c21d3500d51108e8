#pragma once

// The parts that several commands' JSON documents share.

#include <nlohmann/json.hpp>

#include "cli/console.h"
#include "ortune/model.h"
#include "ortune/session_options.h"

namespace ortune::cli {

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

inline Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json document(const Model& model);
Json document(const Settings& settings);
Json document(const Plan& plan);
Json document(const Configuration& configuration);

/// A float32 with the few digits that identify it, where widening it would print seventeen.
double shortest(float value);

}  // namespace ortune::cli
