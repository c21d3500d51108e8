#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "graph/promises.h"
#include "ortune/model.h"
#include "ortune/recipe.h"

namespace ortune {

/// Takes another of the model's files instead of the graph, so it comes first. Its parameters are
/// that file's `module` and `digest`.
inline constexpr const char* kVariant = "variant";

/// Throws Error (`invalid_plan`) if the file is no longer the one that was checked.
Model variant_named(const Context& context, const Model& model, const Rewrite& variant);

bool is_known(const Rewrite& rewrite);
/// Whether they change the answers by more than rounding.
bool is_lossy(const std::vector<Rewrite>& rewrites);

/// Those for this module. A rewrite that names none is for all of them.
std::vector<Rewrite> of_module(std::vector<Rewrite> rewrites, std::string_view module);

/// Those for the graph that a plan is found by: the only one, or the encoder.
std::vector<Rewrite> of_main_graph(std::vector<Rewrite> rewrites);

/// The same with a task's promises for any `fuse` and `kernels`.
std::vector<Rewrite> with_promises(std::vector<Rewrite> rewrites, const Promises& promises);

/// As a plan holds them.
void to_json(Json& json, const Rewrite& rewrite);
void from_json(const Json& json, Rewrite& rewrite);

}  // namespace ortune
