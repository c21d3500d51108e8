#include "tasks/text/text_spec.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/hash.h"
#include "base/named.h"
#include "base/names.h"
#include "models/known_keys.h"
#include "models/model_files.h"
#include "ortune/error.h"
#include "tasks/probabilities.h"
#include "tasks/text/declared.h"

namespace ortune {
namespace {

/// Every model that is in use takes this many tokens.
constexpr int kSafeLength = 512;

[[noreturn]] void ask_for_pooling(const ModelFiles& files) {
  throw Error(ErrorCode::invalid_argument,
              fmt::format("`{}` does not declare its pooling", files.name),
              "it has no `1_Pooling/config.json`, and the graph does not pool",
              "pass `--pooling` mean, cls, max or last, as its model card says; vectors then have "
              "unit length, unless you add `--no-normalize`");
}

Pooling pooling_named(const std::string& name) {
  if (name == "lasttoken") return Pooling::last;
  const auto known = from_name<Pooling>(name);
  if (known && known != Pooling::graph) return *known;
  throw Error(ErrorCode::unsupported, "cannot make this model's embeddings",
              fmt::format("its pooling is `{}`", name),
              "pass `--pooling` mean, cls, max or last to use that instead");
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
  if (declared.pooling.empty()) ask_for_pooling(files);
  return pooling_named(declared.pooling);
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

TextLimits choose_limits(const TextGraph& graph, const Declared& declared,
                         const RerankOptions& options, std::size_t special_tokens) {
  constexpr int kNoLimit = 1 << 20;
  const int least = static_cast<int>(special_tokens) + 1;
  const int most = graph.fixed_length > 0 ? static_cast<int>(graph.fixed_length)
                                          : declared.positions.value_or(kNoLimit);
  const int usual = declared.max_tokens.value_or(graph.fixed_length > 0 ? most : kSafeLength);
  TextLimits limits{.known = options.max_tokens || declared.max_tokens || graph.fixed_length > 0,
                    .truncate = options.truncate};
  for (std::size_t kind = 0; kind < limits.tokens.size(); ++kind) {
    const auto own = declared.tokens_by_kind.find(static_cast<TextKind>(kind));
    const int length = options.max_tokens.value_or(
        std::min(own == declared.tokens_by_kind.end() ? usual : own->second, most));
    if (length < least || length > most) {
      throw Error(ErrorCode::invalid_argument, fmt::format("cannot cut texts at {} tokens", length),
                  fmt::format("this model takes {} to {}", least, most),
                  "pass `--max-tokens` a number in that range");
    }
    limits.tokens.at(kind) = length;
  }
  return limits;
}

/// 0 if the graph does not say.
std::size_t declared_width(const Model& model, const TextSpec& spec) {
  if (!spec.dense.empty()) return spec.dense.back().outputs();
  const auto& shape = find_named(model.info().outputs, spec.output())->shape;
  return static_cast<std::size_t>(shape && !shape->empty() ? shape->back().size.value_or(0) : 0);
}

/// A graph that pools is taken to hold the modules after pooling, unless it plainly does not.
void check_graph_pooling(const Declared& declared, std::size_t width) {
  if (!declared.pools_prompt && declared.prompts.any()) {
    throw cannot_follow("1_Pooling/config.json", "`include_prompt` off, for a graph that pools");
  }
  if (!declared.unusable && !declared.dense.empty() && width > 0 &&
      width != declared.dense.back().outputs()) {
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

/// The parts that vectors and scores have in common.
TextSpec tokenizing_spec(const ModelFiles& files, TextGraph graph, const Declared& declared,
                         const RerankOptions& options, bool scores) {
  const auto content = files.read_checked("tokenizer.json");
  if (!content) {
    throw Error(ErrorCode::not_found, fmt::format("`{}` has no tokenizer", files.name),
                "there is no tokenizer.json beside the graph",
                "copy it from the original model, or write it with "
                "`AutoTokenizer.from_pretrained(NAME).save_pretrained(FOLDER)`");
  }
  Tokenizer tokenizer =
      Tokenizer::parse(*content, declared.lowercase, files.memos, declared.tokenizer);
  std::string digest = Hasher()
                           .add(*content)
                           .add((declared.lowercase ? "lowercase" : "") + tokenizer.changes())
                           .hex();
  const TextLimits limits =
      choose_limits(graph, declared, options,
                    scores ? tokenizer.pair_special_tokens() + 1 : tokenizer.special_tokens());
  graph.first_position = declared.first_position;
  return {.graph = std::move(graph),
          .tokenizer = std::move(tokenizer),
          .tokenizer_digest = std::move(digest),
          .limits = limits,
          .max_tokens = std::ranges::max(limits.tokens),
          .prompts = declared.prompts,
          .scores = scores};
}

}  // namespace

std::string_view to_string(Pooling pooling) noexcept {
  switch (pooling) {
    case Pooling::mean: return "mean";
    case Pooling::cls: return "cls";
    case Pooling::max: return "max";
    case Pooling::last: return "last";
    case Pooling::graph: return "graph";
  }
  return {};
}

std::string_view to_string(TextKind kind) noexcept {
  return name_at(kind, {"plain", "query", "document"});
}

void TextLimits::allow_cut(TextKind kind, std::string_view what) const {
  if (known && truncate) return;
  throw Error(
      ErrorCode::invalid_input, fmt::format("{} has over {} tokens", what, of(kind)),
      known ? "truncation is turned off" : "the model does not declare how many it takes",
      known ? "split it, or allow truncation" : "pass `--max-tokens`, as its model card says");
}

TextSpec TextSpec::for_vectors(const Model& model, const EmbedOptions& options) {
  const ModelFiles& files = ModelAccess::files(model);
  TextGraph graph(model);
  Declared declared = read_declared(files, false);
  for (const auto& [kind, prompt] : options.prompts) declared.prompts.set(kind, prompt);
  TextSpec spec =
      tokenizing_spec(files, std::move(graph), declared, RerankOptions::from(options), false);
  spec.pooling = choose_pooling(files, spec.graph, declared, options.pooling);
  if (spec.pooling != Pooling::graph) {
    if (declared.unusable) throw Error(*declared.unusable);
    spec.dense = std::move(declared.dense);
    spec.pools_prompt = declared.pools_prompt;
  } else {
    check_graph_pooling(declared, declared_width(model, spec));
  }
  spec.normalize = choose_normalize(files, declared, options, spec.pooling);
  choose_dimensions(model, declared, options.dimensions, spec);
  spec.first_kind = options.kind;
  spec.first_prompt = options.prompt_name.empty() ? spec.prompts.of(options.kind)
                                                  : spec.prompts.named(options.prompt_name);
  return spec;
}

TextSpec TextSpec::for_scores(const Model& model, const RerankOptions& options) {
  const ModelFiles& files = ModelAccess::files(model);
  TextGraph graph(model, true);
  Declared declared = read_declared(files, true);
  if (declared.unusable) throw Error(*declared.unusable);
  declared.tokens_by_kind.clear();
  TextSpec spec = tokenizing_spec(files, std::move(graph), declared, options, true);
  spec.first_prompt = spec.prompts.of(TextKind::plain);
  spec.gives_probabilities = ortune::gives_probabilities(model, spec.output());
  spec.activation = declared.activation;
  const Json& fed = member(declared.tokenizer, "model_input_names");
  spec.pair_types = fed.is_null() || std::ranges::count(fed, Json("token_type_ids")) > 0 ||
                    find_named(spec.graph.inputs, "token_type_ids") == nullptr;
  return spec;
}

EmbedOptions with_assumptions(const Context& context, const Model& model, EmbedOptions options,
                              bool scores) {
  const TextGraph graph(model, scores);
  const Declared declared = read_declared(ModelAccess::files(model), scores);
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
  if (declared.tokens_by_kind.empty()) {
    options.max_tokens =
        choose_limits(graph, declared, RerankOptions::from(options), 0).of(options.kind);
  }
  return options;
}

TextRow TextSpec::row(std::string_view text, std::string_view prompt, TextKind kind) const {
  const auto limit = static_cast<std::size_t>(limits.of(kind));
  Encoding encoding = prompt.empty() ? tokenizer.encode(text, limit)
                                     : tokenizer.encode(std::string(prompt).append(text), limit);
  return {.ids = std::move(encoding.ids), .truncated = encoding.truncated};
}

TextRow TextSpec::pair_row(std::string_view query, std::string_view document) const {
  Encoding encoding = tokenizer.encode_pair(std::string(first_prompt).append(query), document,
                                            static_cast<std::size_t>(max_tokens));
  return {.ids = std::move(encoding.ids),
          .types = pair_types ? std::move(encoding.type_ids) : TokenIds(),
          .truncated = encoding.truncated};
}

std::size_t TextSpec::unpooled_tokens(const std::string& prompt) const {
  if (pools_prompt || prompt.empty()) return 0;
  // All that the prompt gives by itself, but for a special token at the end.
  const TokenIds alone = row("", prompt, TextKind::plain).ids;
  return alone.size() - (!alone.empty() && tokenizer.is_special(alone.back()) ? 1 : 0);
}

TaskKey TextSpec::key() const {
  TaskKey key{scores ? kRerankTask : kEmbedTask,
              {{"tokenizer", tokenizer_digest}, {"max_tokens", std::to_string(max_tokens)}}};
  if (!pair_types) key.options["token_types"] = "false";
  if (scores) return key;
  key.options["pooling"] = to_string(pooling);
  key.options["normalize"] = normalize ? "true" : "false";
  for (const Dense& layer : dense) key.options["dense"] += layer.digest();
  // A gate on some of a vector's numbers says nothing of the others.
  if (kept_dimensions > 0) key.options["dimensions"] = std::to_string(kept_dimensions);
  return key;
}

const std::string& TextSpec::output() const {
  return pooling == Pooling::graph ? graph.pooled_output : graph.token_output;
}

Settings text_defaults(int threads, Goal goal) {
  // Streams of one thread never wait for each other, and at this many tokens a batch's
  // activations still fit a core's cache.
  constexpr int kTokensAThread = 256;
  if (goal == Goal::latency) return {.threads = threads, .batch_tokens = kTokensAThread * threads};
  return {.threads = threads, .streams = threads, .batch_tokens = kTokensAThread};
}

}  // namespace ortune
