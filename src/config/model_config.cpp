#include "ortune/model_config.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "base/strings.h"
#include "base/suggest.h"
#include "ortune/error.h"

namespace ortune {
namespace {

template <class T>
void fill(std::optional<T>& value, const std::optional<T>& below) {
  if (!value) value = below;
}

template <class Ranges, class Visit>
void for_each_table(Ranges& ranges, Visit visit) {
  visit(ranges.dims);
  for (auto* shapes :
       {&ranges.shapes, &ranges.min_shapes, &ranges.opt_shapes, &ranges.max_shapes}) {
    visit(*shapes);
  }
}

/// What `above` says of an input, by its shapes or by its dimensions' names, is all that counts of
/// it.
void drop_overruled(const GraphInfo& graph, const ShapeRanges& above, ShapeRanges& below) {
  std::set<std::string> given;
  for_each_table(above, [&](const auto& table) {
    for (const auto& [name, sizes] : table) given.insert(name);
  });
  std::set<std::string> overruled = given;
  for (const ValueInfo& input : graph.inputs) {
    for (const Dimension& each : input.shape.value_or(std::vector<Dimension>())) {
      if (given.contains(input.name)) overruled.insert(each.name);
    }
  }
  for (const ValueInfo& input : graph.inputs) {
    for (const Dimension& each : input.shape.value_or(std::vector<Dimension>())) {
      if (!each.name.empty() && overruled.contains(each.name)) overruled.insert(input.name);
    }
  }
  for_each_table(below, [&](auto& table) {
    std::erase_if(table, [&](const auto& each) { return overruled.contains(each.first); });
  });
}

void fill(SessionOptions& options, SessionOptions below) {
  if (options.runtime.empty()) options.runtime = below.runtime;
  if (options.providers.empty()) options.providers = below.providers;
  if (options.plan_file.empty() && options.use_saved_plan) {
    options.plan_file = below.plan_file;
    options.use_saved_plan = below.use_saved_plan;
  }
  fill(options.fallback, below.fallback);
  fill(options.cache, below.cache);
  fill(options.goal, below.goal);
  Overrides& fixed = options.overrides;
  fill(fixed.threads, below.overrides.threads);
  fill(fixed.streams, below.overrides.streams);
  fill(fixed.spinning, below.overrides.spinning);
  fill(fixed.optimization, below.overrides.optimization);
  fill(fixed.arena, below.overrides.arena);
  fill(fixed.memory_pattern, below.overrides.memory_pattern);
  fill(fixed.batch, below.overrides.batch);
  fill(fixed.batch_tokens, below.overrides.batch_tokens);
  fill(fixed.buckets, below.overrides.buckets);
  fill(fixed.length_buckets, below.overrides.length_buckets);
  fill(fixed.assume_independent_rows, below.overrides.assume_independent_rows);
  ShapeRanges& ranges = options.ranges;
  ranges.dims.merge(below.ranges.dims);
  ranges.shapes.merge(below.ranges.shapes);
  ranges.min_shapes.merge(below.ranges.min_shapes);
  ranges.opt_shapes.merge(below.ranges.opt_shapes);
  ranges.max_shapes.merge(below.ranges.max_shapes);
}

std::vector<std::string> names_in(const Model& model) {
  std::vector<std::string> names;
  for (const ValueInfo& input : model.info().inputs) {
    names.push_back(input.name);
    for (const Dimension& each : input.shape.value_or(std::vector<Dimension>())) {
      if (!each.name.empty() && std::ranges::count(names, each.name) == 0) {
        names.push_back(each.name);
      }
    }
  }
  return names;
}

bool is_in_another_module(const Context& context, const Model& model, const std::string& name) {
  return model.modules().size() > 1 &&
         std::ranges::any_of(model.modules(), [&](const std::string& module) {
           return std::ranges::count(
                      names_in(Model::open(context, model.name(), {.module = module})), name) > 0;
         });
}

/// `decoder` for `decoder_merged` and `decoder_with_past`: a table of that name covers them all.
std::string role_of(const std::string& module) {
  for (const std::string role : {"encoder", "decoder"}) {
    if (module.starts_with(role + '_')) return role;
  }
  return module;
}

using Places = std::map<std::string, std::string>;

[[noreturn]] void reject(const Places& places, const std::string& key, const Model& model,
                         const std::string& problem, std::string hint) {
  const auto place = places.find(key);
  throw Error(ErrorCode::invalid_config,
              fmt::format("the configuration does not fit `{}`", model.name()),
              place == places.end() ? problem : fmt::format("{}: {}", place->second, problem),
              std::move(hint));
}

void check_shapes(const Places& places, const Model& model, const ShapeRanges& ranges) {
  const auto fits = [](const Dimension& declared, std::int64_t size) {
    return declared.size.value_or(size) == size;
  };
  for (const auto* shapes :
       {&ranges.shapes, &ranges.min_shapes, &ranges.opt_shapes, &ranges.max_shapes}) {
    for (const ValueInfo& input : model.info().inputs) {
      const auto shape = shapes->find(input.name);
      if (shape == shapes->end() || !input.shape ||
          std::ranges::equal(*input.shape, shape->second, fits)) {
        continue;
      }
      reject(places, input.name, model,
             fmt::format("its input `{}` is {}", input.name, describe(input)),
             "give every dimension, and change only the dynamic ones");
    }
  }
}

/// Takes out the names that are for another module or model, and throws for any other unknown one.
void keep_own_names(const Context& context, const Model& model, const Places& places, bool shared,
                    bool any_model, ShapeRanges& ranges) {
  const std::vector<std::string> names = names_in(model);
  // The other modules of a model on the Hub are not fetched just to ask.
  const bool on_hub = !model.commit().empty();
  const auto is_for_another = [&](const auto& entry) {
    const std::string& name = entry.first;
    if (std::ranges::count(names, name) > 0) return false;
    if (shared && !on_hub && is_in_another_module(context, model, name)) return true;
    const bool may_be_anothers = shared && (any_model || (on_hub && model.modules().size() > 1));
    if (!may_be_anothers || !nearest_match(name, names).empty()) {
      reject(places, name, model, fmt::format("it has no dimension or input `{}`", name),
             suggest(name, names));
    }
    context.log(
        LogLevel::info,
        fmt::format("the configuration's `{}` is left aside: `{}` has no such dimension or input",
                    name, model.module()));
    return true;
  };
  for_each_table(ranges, [&](auto& table) { std::erase_if(table, is_for_another); });
}

}  // namespace

ModelConfig& ModelConfig::all(SessionOptions options) { return module("", std::move(options)); }

ModelConfig& ModelConfig::module(std::string name, SessionOptions options) {
  sections_.push_back({.module = std::move(name), .options = std::move(options)});
  return *this;
}

SessionOptions ModelConfig::options_for(const Context& context, const Model& model,
                                        SessionOptions above) const {
  const std::vector<std::string>& modules = model.modules();
  const auto is_known = [&](const Section& each) {
    const std::string name = Model::module_name(each.module);
    return std::ranges::count(modules, name) + std::ranges::count(modules, name, role_of) > 0;
  };
  const bool about_this_model = std::ranges::any_of(sections_, is_known);
  for (const Section& section : sections_) {
    if (section.module.empty() || is_known(section)) continue;
    if (section.any_model && !about_this_model && nearest_match(section.module, modules).empty()) {
      continue;
    }
    reject(section.places, "", model, fmt::format("it has no module `{}`", section.module),
           suggest(section.module, modules));
  }

  std::vector<std::string> scopes{model.module(), role_of(model.module()), ""};
  scopes.erase(std::ranges::unique(scopes).begin(), scopes.end());
  for (const std::string& module : scopes) {
    for (const Section& section : std::views::reverse(sections_)) {
      if (Model::module_name(section.module) != module) continue;
      SessionOptions options = section.options;
      keep_own_names(context, model, section.places, module.empty(), section.any_model,
                     options.ranges);
      drop_overruled(model.info(), above.ranges, options.ranges);
      check_shapes(section.places, model, options.ranges);
      fill(above, std::move(options));
    }
  }
  return above;
}

}  // namespace ortune
