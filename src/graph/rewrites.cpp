#include "graph/rewrites.h"

#include <fmt/format.h>

#include "base/named.h"
#include "base/suggest.h"
#include "graph/passes/passes.h"
#include "ortune/error.h"

namespace ortune {
namespace {

constexpr auto kRewrites = std::to_array<RewriteSpec>({
    {.name = "fuse", .run = fuse},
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
    if (spec.calibrated && parameters.empty()) reject_json("it has not been calibrated");
    Document changed = document;
    spec.run(changed, parameters, evaluate);
    document = std::move(changed);
  } catch (const Json::exception& error) {
    throw Error(ErrorCode::invalid_plan, fmt::format("the rewrite `{}` cannot be made", spec.name),
                explain(error), "run `ortune tune` for a new plan");
  }
}

}  // namespace ortune
