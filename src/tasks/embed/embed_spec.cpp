#include "tasks/embed/embed_spec.h"

#include <fmt/format.h>

#include <utility>

#include "base/named.h"
#include "base/strings.h"
#include "models/known_keys.h"
#include "ortune/error.h"
#include "tasks/text/declared.h"
#include "tasks/text/pooling.h"
#include "tasks/towers.h"

namespace ortune {
namespace {

/// For work that is only timed: fills in what neither `options` nor the model's files say.
void assume_pooling(const Context& context, const Model& model, const TextGraph& graph,
                    const Declared& declared, EmbedOptions& options) {
  const bool by_graph =
      !graph.pooled_output.empty() && options.pooling.value_or(Pooling::graph) == Pooling::graph;
  if (!by_graph && !options.pooling) {
    options.pooling = declared.pooling.empty() ? Pooling::mean : pooling_named(declared.pooling);
    if (declared.pooling.empty()) {
      context.log(LogLevel::warning,
                  fmt::format("`{}` does not declare its pooling, so it is timed with `--pooling "
                              "mean`; `embed` needs that flag, and a plan is for one pooling",
                              model.name()));
    }
  }
  options.normalize = options.normalize.value_or(declared.normalize.value_or(!by_graph));
}

Pooling choose_pooling(const ModelFiles& files, const TextGraph& graph, const Declared& declared,
                       std::optional<Pooling> asked) {
  if (asked) {
    const bool by_graph = *asked == Pooling::graph;
    if (!(by_graph ? graph.pooled_output : graph.token_output).empty()) return *asked;
    throw Error(
        ErrorCode::invalid_argument,
        fmt::format("cannot use `{}` pooling with this model", to_string(*asked)),
        by_graph ? "it has no `sentence_embedding` output" : "it gives one vector a text already",
        "leave out `--pooling`");
  }
  // A graph cannot tell where a prompt ends.
  const bool must_pool_here =
      !declared.pools_prompt && declared.prompts.any() && !graph.token_output.empty();
  if (!graph.pooled_output.empty() && !must_pool_here) return Pooling::graph;
  if (declared.unusable) throw Error(*declared.unusable);
  if (!declared.pooling.empty()) return pooling_named(declared.pooling);
  throw Error(ErrorCode::invalid_argument,
              fmt::format("`{}` does not declare its pooling", files.name),
              "it has no `1_Pooling/config.json`, and the graph does not pool",
              "pass `--pooling` mean, cls, max or last, as its model card says; vectors then have "
              "unit length, unless you add `--no-normalize`");
}

bool choose_normalize(const ModelFiles& files, const Declared& declared,
                      const EmbedOptions& options, Pooling pooling) {
  if (const auto said = options.normalize ? options.normalize : declared.normalize) return *said;
  if (pooling == Pooling::graph || options.pooling) return pooling != Pooling::graph;
  throw Error(ErrorCode::invalid_argument,
              fmt::format("`{}` does not declare whether its vectors have unit length", files.name),
              "it has `1_Pooling`, but no `modules.json`",
              "copy that file from the original model, or pass `--normalize` or `--no-normalize`");
}

/// A graph that pools is taken to hold the modules after pooling, unless it plainly does not.
void check_graph_pooling(const Declared& declared, std::size_t width) {
  if (!declared.pools_prompt && declared.prompts.any()) {
    throw cannot_follow("1_Pooling/config.json", "`include_prompt` off, for a graph that pools");
  }
  if (!declared.unusable && !declared.layers.empty() && width > 0 &&
      width != declared.layers.back().outputs) {
    throw cannot_follow("modules.json", "a `Dense` module that the graph's own pooling leaves out");
  }
}

void choose_dimensions(const Model& model, const Declared& declared, std::optional<int> asked,
                       TextSpec& spec) {
  if (asked.value_or(1) < 1) {
    throw Error(ErrorCode::invalid_argument, "cannot keep so few dimensions",
                fmt::format("{} were asked for", asked.value_or(0)), "keep 1 or more");
  }
  spec.dimensions_asked = asked.has_value();
  spec.kept_dimensions = static_cast<std::size_t>(asked.value_or(declared.dimensions.value_or(0)));
  if (spec.kept_dimensions == declared_width(model, spec)) spec.kept_dimensions = 0;
}

/// One adapter serves queries and documents, so the default is the one for symmetric tasks.
void choose_adapter(const Declared& declared, std::optional<int> asked, TextSpec& spec) {
  if (!asked && !spec.graph.task_input) return;
  const std::vector<std::string>& names = declared.adapters;
  if (!spec.graph.task_input || asked.value_or(0) < 0 ||
      (!names.empty() && asked >= std::ssize(names))) {
    throw Error(
        ErrorCode::invalid_argument, fmt::format("there is no adapter {}", asked.value_or(0)),
        spec.graph.task_input ? fmt::format("they are {}, counted from 0", quoted_list(names))
                              : "the graph has no input `task_id`",
        "change `--task-id`, or leave it out");
  }
  const auto usual = std::ranges::find(names, "text-matching");
  spec.graph.task_id =
      asked.value_or(usual == names.end() ? 0 : static_cast<int>(usual - names.begin()));
  spec.key_options["task_id"] = std::to_string(spec.graph.task_id);
}

void add_to_key(TextSpec& spec) {
  spec.key_options["pooling"] = to_string(spec.pooling);
  spec.key_options["normalize"] = spec.normalize ? "true" : "false";
  for (const VectorLayer& layer : spec.layers) spec.key_options["dense"] += layer.digest;
  // A gate on some of a vector's numbers says nothing of the others.
  if (spec.kept_dimensions > 0) {
    spec.key_options["dimensions"] = std::to_string(spec.kept_dimensions);
  }
}

}  // namespace

std::size_t declared_width(const Model& model, const TextSpec& spec) {
  if (!spec.layers.empty()) return spec.layers.back().outputs;
  const auto& shape = find_named(model.info().outputs, spec.output())->shape;
  return static_cast<std::size_t>(shape && !shape->empty() ? shape->back().size.value_or(0) : 0);
}

EmbedSpec EmbedSpec::of(const Context& context, const Model& model, EmbedOptions options,
                        bool only_times) {
  const ModelFiles& files = ModelAccess::files(model);
  TextGraph graph(model, kEmbeddingModel);
  Declared declared = read_declared(model, Gives::vector);
  if (!declared.normalize && !tower_output(model).empty()) declared.normalize = true;
  if (only_times) assume_pooling(context, model, graph, declared, options);
  for (const auto& [kind, prompt] : options.prompts) declared.prompts.set(kind, prompt);
  TextSpec spec = TextSpec::of(model, std::move(graph), declared, RerankOptions::from(options));
  spec.pooling = choose_pooling(files, spec.graph, declared, options.pooling);
  if (spec.pooling != Pooling::graph) {
    if (declared.unusable) throw Error(*declared.unusable);
    spec.layers = std::move(declared.layers);
    spec.pools_prompt = declared.pools_prompt;
  } else {
    check_graph_pooling(declared, declared_width(model, spec));
  }
  spec.normalize = choose_normalize(files, declared, options, spec.pooling);
  return around(std::move(spec), model, declared, options);
}

EmbedSpec EmbedSpec::around(TextSpec spec, const Model& model, const Declared& declared,
                            const EmbedOptions& options) {
  choose_dimensions(model, declared, options.dimensions, spec);
  choose_adapter(declared, options.task_id, spec);
  add_to_key(spec);
  Prompts prompts = declared.prompts;
  for (const auto& [kind, prompt] : options.prompts) prompts.set(kind, prompt);
  spec.call.kind = options.kind;
  spec.call = with_prompt(
      spec, spec.call,
      options.prompt_name.empty() ? prompts.of(options.kind) : prompts.named(options.prompt_name));
  return {std::move(spec), std::move(prompts)};
}

TextCall with_prompt(const TextSpec& text, TextCall call, const std::string& prompt) {
  call.prompt = prompt;
  call.unpooled = 0;
  if (text.pools_prompt || prompt.empty()) return call;
  // All the tokens that the prompt gives by itself, but for a special one at the end.
  const TokenIds alone = text.encode(prompt, std::nullopt, {}).ids;
  call.unpooled =
      alone.size() - (!alone.empty() && text.tokenizer.is_special(alone.back()) ? 1 : 0);
  return call;
}

}  // namespace ortune
