#include "ortune/model_config.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "base/files.h"
#include "base/platform/system.h"
#include "base/strings.h"
#include "base/suggest.h"
#include "config/section.h"
#include "models/model_files.h"
#include "ortune/error.h"
#include "plan/option_tables.h"
#include "plan/ranges.h"
#include "tasks/classify/options.h"
#include "tasks/classify_text/options.h"
#include "tasks/detect/options.h"
#include "tasks/embed/options.h"
#include "tasks/embed_image/options.h"
#include "tasks/rerank/options.h"
#include "tasks/transcribe/options.h"

namespace ortune {
namespace {

using Section = ConfigAccess::Section;

template <class Ranges, class Visit>
void for_each_table(Ranges& ranges, Visit visit) {
  visit(ranges.dims);
  for (auto* shapes :
       {&ranges.shapes, &ranges.min_shapes, &ranges.opt_shapes, &ranges.max_shapes}) {
    visit(*shapes);
  }
}

/// If `above` sizes an input, by its shape or by the name of a dimension, then `below` loses all
/// that it says about that input.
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

std::vector<std::string> names_in(const Model& model) {
  std::vector<std::string> names = dimension_names(model.info());
  for (const ValueInfo& input : model.info().inputs) names.push_back(input.name);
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
std::string module_role(const std::string& module) {
  for (const std::string role : {"encoder", "decoder", "joiner"}) {
    if (module.starts_with(role) && module.find_first_of("_.-") == role.size()) return role;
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
  for (const auto* shapes :
       {&ranges.shapes, &ranges.min_shapes, &ranges.opt_shapes, &ranges.max_shapes}) {
    for (const ValueInfo& input : model.info().inputs) {
      const auto shape = shapes->find(input.name);
      if (shape == shapes->end() || shape_fits(input, shape->second)) continue;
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

/// `name` is the key of a `[models.NAME]` table. A repository stands for all of its revisions, and
/// a folder for all of its graphs.
bool names_model(const std::string& name, const Model& model) {
  const std::string& source = model.name();
  if (name.starts_with("hf:")) {
    return source == name || source.starts_with(name + '@') || source.starts_with(name + '+');
  }
  const auto is_it = [&](const fs::path& path) {
    std::error_code ignored;
    return fs::equivalent(name, path, ignored);
  };
  return is_it(source) || is_it(model.path()) ||
         std::ranges::any_of(ModelAccess::files(model).folders, is_it);
}

/// The sections that may apply to `model`, the strongest first.
std::vector<const Section*> sections_for(const ModelConfig& config, const Model& model,
                                         std::string_view served) {
  std::vector<const Section*> sections;
  for (const auto& each : std::views::reverse(ConfigAccess::sections(config))) {
    if (!each->served.empty() && each->served != served) continue;
    if (each->model.empty() || names_model(each->model, model)) sections.push_back(each.get());
  }
  return sections;
}

void check_modules(const std::vector<const Section*>& sections, const Model& model) {
  const std::vector<std::string>& modules = model.modules();
  const auto is_known = [&](const Section* each) {
    const std::string name = Model::module_name(each->module);
    return std::ranges::count(modules, name) + std::ranges::count(modules, name, module_role) > 0;
  };
  const bool about_this_model = std::ranges::any_of(sections, is_known);
  for (const Section* each : sections) {
    if (each->module.empty() || is_known(each)) continue;
    if (each->any_model && !about_this_model && nearest_match(each->module, modules).empty()) {
      continue;
    }
    reject(each->places, "", model, fmt::format("it has no module `{}`", each->module),
           suggest(each->module, modules));
  }
}

void add_below(const Context& context, const Model& model, const Section& section,
               ConfigValues& all) {
  const ConfigValues& own = section.values;
  auto ranges = own.session.as<ShapeRanges>();
  keep_own_names(context, model, section.places, section.module.empty(), section.any_model, ranges);
  drop_overruled(model.info(), all.session.as<ShapeRanges>(), ranges);
  check_shapes(section.places, model, ranges);
  all.session = all.session.over(OptionValues::of(ranges))
                    .over(own.session.without(schema_of<ShapeRanges>()));
  all.task_defaults = all.task_defaults.over(own.task_defaults);
  if (all.task.empty()) all.task = own.task;
}

template <class Options>
Options with_task_defaults(const ModelConfig& config, const Context& context, const Model& model,
                           const Options& above) {
  const OptionValues given = OptionValues::of(above);
  return given.over(configured(config, context, model, given).task_defaults).as<Options>();
}

}  // namespace

ConfigValues configured(const ModelConfig& config, const Context& context, const Model& model,
                        const OptionValues& above, std::string_view served) {
  const std::vector<const Section*> sections = sections_for(config, model, served);
  check_modules(sections, model);
  std::vector<std::string> scopes{model.module(), module_role(model.module()), ""};
  scopes.erase(std::ranges::unique(scopes).begin(), scopes.end());
  ConfigValues all{.session = above};
  for (const std::string& module : scopes) {
    for (const Section* section : sections) {
      if (Model::module_name(section->module) == module) add_below(context, model, *section, all);
    }
  }
  // As for other options, the environment beats the file.
  if (!platform::get_variable("ORTUNE_VAD").value_or("").empty()) {
    all.task_defaults = all.task_defaults.with("vad", {});
  }
  // A prompt's name beats the other ways to pick one, but the file must not beat the caller.
  if (!all.task_defaults.has("prompt_name")) return all;
  const auto embed = above.over(all.task_defaults).as<EmbedOptions>();
  if (above.has("kind") || above.as<EmbedOptions>().prompts.contains(embed.kind)) {
    all.task_defaults = all.task_defaults.with("prompt_name", {});
  }
  return all;
}

ModelConfig& ModelConfig::all(const SessionOptions& options) { return module("", options); }

ModelConfig& ModelConfig::module(std::string name, const SessionOptions& options) {
  Section section{.module = std::move(name)};
  section.values.session = OptionValues::of(options);
  ConfigAccess::add(*this, std::move(section));
  return *this;
}

SessionOptions ModelConfig::options_for(const Context& context, const Model& model,
                                        const SessionOptions& above) const {
  return configured(*this, context, model, OptionValues::of(above)).session.as<SessionOptions>();
}

EmbedOptions ModelConfig::task_options_for(const Context& context, const Model& model,
                                           const EmbedOptions& above) const {
  return with_task_defaults(*this, context, model, above);
}

RerankOptions ModelConfig::task_options_for(const Context& context, const Model& model,
                                            const RerankOptions& above) const {
  return with_task_defaults(*this, context, model, above);
}

ClassifyOptions ModelConfig::task_options_for(const Context& context, const Model& model,
                                              const ClassifyOptions& above) const {
  return with_task_defaults(*this, context, model, above);
}

TextClassifyOptions ModelConfig::task_options_for(const Context& context, const Model& model,
                                                  const TextClassifyOptions& above) const {
  return with_task_defaults(*this, context, model, above);
}

ImageEmbedOptions ModelConfig::task_options_for(const Context& context, const Model& model,
                                                const ImageEmbedOptions& above) const {
  return with_task_defaults(*this, context, model, above);
}

DetectOptions ModelConfig::task_options_for(const Context& context, const Model& model,
                                            const DetectOptions& above) const {
  return with_task_defaults(*this, context, model, above);
}

TranscribeOptions ModelConfig::task_options_for(const Context& context, const Model& model,
                                                const TranscribeOptions& above) const {
  return with_task_defaults(*this, context, model, above);
}

}  // namespace ortune
