#include "tasks/text/text_ranges.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/named.h"
#include "ortune/error.h"
#include "plan/ranges.h"

namespace ortune {
namespace {

constexpr const char* kIds = "input_ids";

std::vector<Dimension> axes_of(const ValueInfo& input) {
  return input.shape.value_or(std::vector<Dimension>(2));
}

/// A call outside a profile fails, and would do so in the middle of a job.
void check_profile(const Ranges& known, const TextSpec& spec) {
  const auto least = known.min.find(kIds);
  if (least == known.min.end() || least->second.size() != 2) return;
  const Shape smallest{static_cast<std::int64_t>(std::max<std::size_t>(1, spec.graph.fixed_rows)),
                       static_cast<std::int64_t>(std::max({std::size_t{1}, spec.graph.fixed_length,
                                                           spec.tokenizer.special_tokens()}))};
  const std::int64_t longest = known.max.at(kIds)[1];
  if (std::ranges::equal(least->second, smallest, std::less_equal{}) &&
      longest >= spec.max_tokens) {
    return;
  }
  throw Error(
      ErrorCode::invalid_argument, "the shape profile does not cover every batch of texts",
      fmt::format(
          "it goes from {} to {}, and a batch can be one empty text, or have {} tokens a text",
          to_string(least->second), to_string(known.max.at(kIds)), spec.max_tokens),
      fmt::format("start its ranges at 1, and pass `--max-tokens {}` or raise the largest length",
                  longest));
}

}  // namespace

void add_text_ranges(const Model& model, const TextSpec& spec, const Providers& providers,
                     ShapeRanges& ranges) {
  if (std::ranges::none_of(providers,
                           [](const ProviderChoice& each) { return each.has(Role::min_shapes); })) {
    return;
  }
  const Ranges known = Ranges::resolve(model.info(), ranges);
  const std::array<DimensionRange, 2> usual{
      {{1, 32, 64}, {1, std::min(64, spec.max_tokens), spec.max_tokens}}};
  for (const ValueInfo& input : spec.graph.inputs) {
    const std::vector<Dimension> axes = axes_of(input);
    if (known.min.contains(input.name) || axes.size() != usual.size()) continue;
    for (std::size_t i = 0; i < axes.size(); ++i) {
      DimensionRange range =
          known.dims.contains(axes[i].name) ? known.dims.at(axes[i].name) : usual[i];
      if (const auto size = axes[i].size) range = {*size, *size, *size};
      ranges.min_shapes[input.name].push_back(range.min);
      ranges.opt_shapes[input.name].push_back(range.opt);
      ranges.max_shapes[input.name].push_back(range.max);
    }
  }
  check_profile(Ranges::resolve(model.info(), ranges), spec);
}

int most_texts(const Model& model, const TextSpec& spec, const ShapeRanges& ranges) {
  if (spec.graph.fixed_rows > 0 || ranges.empty()) return static_cast<int>(spec.graph.fixed_rows);
  const Ranges known = Ranges::resolve(model.info(), ranges);
  const std::vector<Dimension> axes = axes_of(*find_named(model.info().inputs, kIds));
  std::int64_t rows =
      !axes.empty() && known.dims.contains(axes[0].name) ? known.dims.at(axes[0].name).max : 0;
  if (known.max.contains(kIds)) rows = known.max.at(kIds).at(0);
  return static_cast<int>(std::min<std::int64_t>(rows, 1 << 20));
}

}  // namespace ortune
