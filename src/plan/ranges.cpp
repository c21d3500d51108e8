#include "plan/ranges.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/named.h"
#include "base/strings.h"
#include "base/suggest.h"
#include "models/model_files.h"
#include "ortune/error.h"

namespace ortune {
namespace {

using Axes = std::vector<std::optional<DimensionRange>>;

[[noreturn]] void reject_ranges(std::string message, std::string cause, std::string hint) {
  throw Error(ErrorCode::invalid_argument, std::move(message), std::move(cause), std::move(hint));
}

void check_names(const GraphInfo& graph, const ShapeRanges& given) {
  const std::vector<std::string> dims = dimension_names(graph);
  for (const auto& [name, range] : given.dims) {
    if (std::ranges::count(dims, name) > 0) continue;
    reject_ranges(fmt::format("the model has no dimension `{}`", name),
                  fmt::format("its named dimensions are {}", quoted_list(dims)),
                  dims.empty() ? "give whole shapes with `--shapes`" : suggest(name, dims));
  }
  for (const Shapes* shapes :
       {&given.shapes, &given.min_shapes, &given.opt_shapes, &given.max_shapes}) {
    for (const auto& [name, shape] : *shapes) {
      if (find_named(graph.inputs, name) != nullptr) continue;
      reject_ranges(fmt::format("the model has no input `{}`", name),
                    fmt::format("its inputs are {}", quoted_list(names_of(graph.inputs))),
                    suggest(name, names_of(graph.inputs)));
    }
  }
}

const Shape* shape_in(const Shapes& shapes, const ValueInfo& input) {
  const auto found = shapes.find(input.name);
  if (found == shapes.end()) return nullptr;
  if (!shape_fits(input, found->second)) {
    reject_ranges(fmt::format("the shape {} does not fit the input `{}`", to_string(found->second),
                              input.name),
                  fmt::format("the model declares {}", describe(input)),
                  "give every dimension, and change only the dynamic ones");
  }
  return &found->second;
}

/// Empty if no shape is given for this input.
Axes axes_from_shapes(const ValueInfo& input, const ShapeRanges& given) {
  const Shape* all = shape_in(given.shapes, input);
  const auto or_all = [&](const Shapes& shapes) {
    const Shape* own = shape_in(shapes, input);
    return own != nullptr ? own : all;
  };
  const Shape* min = or_all(given.min_shapes);
  const Shape* opt = or_all(given.opt_shapes);
  const Shape* max = or_all(given.max_shapes);
  if (opt == nullptr) opt = max != nullptr ? max : min;
  if (opt == nullptr) return {};
  if (max == nullptr) max = opt;
  Axes axes;
  for (std::size_t i = 0; i < opt->size(); ++i) {
    const std::int64_t least =
        input.shape && (*input.shape)[i].size ? (*opt)[i] : std::min<std::int64_t>(1, (*opt)[i]);
    const auto at = [&](const Shape* shape) {
      return shape->size() == opt->size() ? (*shape)[i] : -1;
    };
    axes.emplace_back(DimensionRange{min != nullptr ? at(min) : least, (*opt)[i], at(max)});
  }
  return axes;
}

void check_order(const DimensionRange& range, std::string_view name) {
  if (range.min >= 0 && range.min <= range.opt && range.opt <= range.max) return;
  reject_ranges(fmt::format("the sizes of `{}` are out of order", name),
                fmt::format("they are {}, {} and {}", range.min, range.opt, range.max),
                "give the smallest, the usual and the largest");
}

void bind_names(const ValueInfo& input, const Axes& axes, Ranges& ranges) {
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const DimensionRange range = axes[i].value_or(DimensionRange());
    check_order(range, input.name);
    const std::string name = input.shape ? (*input.shape)[i].name : "";
    if (name.empty() || ranges.dims.try_emplace(name, range).first->second == range) continue;
    reject_ranges(fmt::format("the dimension `{}` is given two ranges", name),
                  fmt::format("the shapes of `{}` disagree with the others", input.name),
                  fmt::format("give it once, with `--dim {}=MIN:OPT:MAX`", name));
  }
}

void add_input(const ValueInfo& input, Axes axes, Ranges& ranges) {
  const std::vector<Dimension> declared = input.shape.value_or(std::vector<Dimension>());
  bool complete = input.shape || !axes.empty();
  if (!complete && !input.optional) ranges.open.push_back(input.name);
  for (std::size_t i = axes.size(); i < declared.size(); ++i) {
    const auto& [size, name] = declared[i];
    axes.emplace_back();
    if (ranges.dims.contains(name)) axes.back() = ranges.dims.at(name);
    if (size) axes.back() = DimensionRange{*size, *size, *size};
    if (axes.back()) continue;
    complete = false;
    const std::string label = name.empty() ? fmt::format("{}[{}]", input.name, i) : name;
    if (!input.optional && std::ranges::count(ranges.open, label) == 0) {
      ranges.open.push_back(label);
    }
  }
  const bool is_static = input.shape && std::ranges::all_of(declared, [](const Dimension& each) {
                           return each.size.has_value();
                         });
  if (!complete || is_static) return;
  for (const auto& axis : axes) {
    const DimensionRange range = axis.value_or(DimensionRange());
    ranges.min[input.name].push_back(range.min);
    ranges.opt[input.name].push_back(range.opt);
    ranges.max[input.name].push_back(range.max);
  }
}

}  // namespace

Ranges Ranges::resolve(const GraphInfo& graph, const ShapeRanges& given) {
  check_names(graph, given);
  Ranges ranges{.dims = given.dims};
  for (const auto& [name, range] : given.dims) check_order(range, name);
  std::vector<Axes> axes;
  for (const ValueInfo& input : graph.inputs) {
    bind_names(input, axes.emplace_back(axes_from_shapes(input, given)), ranges);
  }
  for (std::size_t i = 0; i < axes.size(); ++i) add_input(graph.inputs[i], axes[i], ranges);
  return ranges;
}

Model with_fixed_dimensions(const Model& model, const ShapeRanges& given) {
  if (given.empty()) return model;
  const Ranges ranges = Ranges::resolve(model.info(), given);
  GraphInfo info = model.info();
  for (auto* values : {&info.inputs, &info.outputs}) {
    for (ValueInfo& value : *values) {
      if (!value.shape) continue;
      for (Dimension& each : *value.shape) {
        const auto range = ranges.dims.find(each.name);
        if (range != ranges.dims.end() && range->second.min == range->second.max) {
          each.size = range->second.min;
        }
      }
    }
  }
  return ModelAccess::with_info(model, std::move(info));
}

std::string profile_text(const Shapes& shapes) {
  std::vector<std::string> parts;
  for (const auto& [name, shape] : shapes) {
    parts.push_back(fmt::format("{}:{}", name, fmt::join(shape, "x")));
  }
  return fmt::to_string(fmt::join(parts, ","));
}

std::vector<std::string> dimension_names(const GraphInfo& graph) {
  std::vector<std::string> names;
  for (const ValueInfo& input : graph.inputs) {
    for (const Dimension& each : input.shape.value_or(std::vector<Dimension>())) {
      if (!each.name.empty() && std::ranges::count(names, each.name) == 0) {
        names.push_back(each.name);
      }
    }
  }
  return names;
}

bool shape_fits(const ValueInfo& input, const Shape& shape) {
  const auto fits = [](const Dimension& declared, std::int64_t size) {
    return declared.size.value_or(size) == size;
  };
  return !input.shape || std::ranges::equal(*input.shape, shape, fits);
}

}  // namespace ortune
