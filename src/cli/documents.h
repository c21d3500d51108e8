#pragma once

// The parts that several commands' JSON documents share.

#include <nlohmann/json.hpp>

#include "cli/console.h"
#include "ortune/model.h"
#include "ortune/runtime_store.h"
#include "ortune/session_options.h"

namespace ortune::cli {

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

inline Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json document(const Error& error);
Json document(const Model& model);
Json document(const Settings& settings);
Json document(const Plan& plan);
Json document(const Configuration& configuration);
Json document(const std::optional<Ratio>& ratio);
Json document(const RuntimeBuild& build);
Json document(const RuntimeInfo& runtime);
Json document(const Installation& installation);

template <class T, class Describe>
Json list_of(const std::vector<T>& items, Describe describe) {
  Json list = Json::array();
  for (const T& item : items) list.push_back(describe(item));
  return list;
}

template <class T>
Json documents(const std::vector<T>& items) {
  return list_of(items, [](const T& item) { return document(item); });
}

/// A float32 with the few digits that identify it, where widening it would print seventeen.
double shortest(float value);

}  // namespace ortune::cli
