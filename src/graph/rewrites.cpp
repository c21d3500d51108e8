#include "graph/rewrites.h"

#include <fmt/format.h>

#include "base/named.h"
#include "base/suggest.h"
#include "graph/kernels/kernels.h"
#include "graph/passes/passes.h"
#include "graph/precision/dequantize.h"
#include "graph/precision/fp16.h"
#include "graph/precision/int8.h"
#include "graph/precision/static_int8.h"
#include "graph/precision/weight_only.h"
#include "ortune/error.h"

namespace ortune {
namespace {

/// Adapts a pass that takes no parameters.
template <auto pass>
void plain(Document& document, const Json& parameters, const Evaluator& evaluate) {
  if (!parameters.empty()) reject_json("it takes no parameters");
  if constexpr (requires { pass(document); }) {
    pass(document);
  } else {
    pass(document, evaluate);
  }
}

void fuse_for_task(Document& document, const Json& parameters, const Evaluator& evaluate) {
  fuse(document, evaluate, premise_of(parameters));
}

void fold_for_any(Document& document, const Evaluator& evaluate) { fold(document, evaluate); }

void fix_dims(Document& document, const Json& parameters, const Evaluator& /*evaluate*/) {
  const Json& given = parameters.at("dims");
  const auto is_size = [](const Json& size) { return size.is_number_integer() && size > 0; };
  if (!given.is_object() || !std::ranges::all_of(given, is_size)) {
    reject_json("`dims` must give each name a size of at least 1");
  }
  fix_dimensions(document, given.get<std::map<std::string, std::int64_t>>());
}

constexpr auto kRewrites = std::to_array<RewriteSpec>({
    {.name = kFuseRewrite, .run = fuse_for_task},
    {.name = "fold", .run = plain<fold_for_any>},
    {.name = "layer_norm", .run = plain<fuse_layer_norm>},
    {.name = "gelu", .run = plain<fuse_gelu>},
    {.name = "attention", .run = plain<fuse_attention>},
    {.name = "attention_biases", .run = plain<drop_attention_biases>},
    {.name = "spread_bias", .run = plain<spread_attention_bias>},
    {.name = "qkv", .run = plain<merge_projections>},
    {.name = "residual", .run = plain<separate_residuals>},
    {.name = "embedding", .run = plain<fuse_embedding>},
    {.name = kUnsignedWeights, .run = plain<make_weights_unsigned>},
    {.name = "fix_dims", .calibrated = true, .run = fix_dims},
    {.name = "int8", .lossy = true, .run = int8},
    {.name = "weight_only", .lossy = true, .run = weight_only},
    {.name = "dequantize", .lossy = true, .run = dequantize},
    {.name = "static_int8", .lossy = true, .calibrated = true, .run = static_int8},
    {.name = "fp16", .lossy = true, .run = fp16},
    {.name = kKernelsRewrite, .run = use_kernels},
});

}  // namespace

std::span<const RewriteSpec> rewrite_specs() { return kRewrites; }

const RewriteSpec& find_rewrite(std::string_view name) {
  if (const RewriteSpec* spec = find_named(kRewrites, name)) return *spec;
  std::vector<std::string> known;
  known.reserve(kRewrites.size());
  for (const RewriteSpec& spec : kRewrites) known.emplace_back(spec.name);
  throw Error(ErrorCode::invalid_argument, fmt::format("there is no rewrite `{}`", name),
              "the name is misspelt, or comes from a newer release of ortune",
              suggest(name, known));
}

void apply(Document& document, const Rewrite& rewrite, const Evaluator& evaluate) {
  const RewriteSpec& spec = find_rewrite(rewrite.name);
  try {
    const Json parameters =
        rewrite.parameters.empty() ? Json::object() : parse_json(rewrite.parameters);
    if (!parameters.is_object()) reject_json("its parameters are not an object");
    if (spec.calibrated && parameters.empty()) reject_json("it has no parameters");
    Document changed = document;
    spec.run(changed, parameters, evaluate);
    document = std::move(changed);
  } catch (const Json::exception& error) {
    throw Error(ErrorCode::invalid_plan, fmt::format("the rewrite `{}` cannot be made", spec.name),
                explain(error), "run `ortune tune` for a new plan");
  }
}

}  // namespace ortune
