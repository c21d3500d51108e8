#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "graph/promises.h"
#include "ortune/model.h"
#include "ortune/recipe.h"

namespace ortune {

/// The rewrite that swaps the graph for a variant file. It must come first in a recipe. Its
/// parameters are that file's `module` and `digest`.
inline constexpr const char* kVariant = "variant";

/// Opens the variant. Throws Error (`invalid_plan`) if its file has changed since tuning.
Model variant_named(const Context& context, const Model& model, const Rewrite& variant);

bool is_known(const Rewrite& rewrite);
/// Whether the rewrites change results by more than rounding.
bool is_lossy(const std::vector<Rewrite>& rewrites);

/// The rewrites for this module. A rewrite without a module applies to all modules.
std::vector<Rewrite> of_module(std::vector<Rewrite> rewrites, std::string_view module);

/// The rewrites for the graph that plans are keyed on: the only graph, or the encoder.
std::vector<Rewrite> of_main_graph(std::vector<Rewrite> rewrites);

/// Sets the parameters of the rewrites that take a task's promises, such as `fuse`.
std::vector<Rewrite> with_promises(std::vector<Rewrite> rewrites, const Promises& promises);

/// For a provider whose ProviderSpec::recipe is made for CUDA's kernels: the rewrite that changes
/// nothing, and reports as misses the layers that get no such kernel. It goes last. `release` is
/// ONNX Runtime's, or empty for the newest.
std::optional<Rewrite> kernel_check(std::string_view recipe, std::string_view release = {});

/// The JSON form that plans use.
void to_json(Json& json, const Rewrite& rewrite);
void from_json(const Json& json, Rewrite& rewrite);

}  // namespace ortune
