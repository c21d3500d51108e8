#include "tasks/text/text_spec.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/hash.h"
#include "base/names.h"
#include "models/model_files.h"
#include "ortune/error.h"
#include "tasks/text/declared.h"

namespace ortune {
namespace {

using Assumptions = std::vector<std::string>;

Pooling choose_pooling(const TextGraph& graph, const Declared& declared,
                       std::optional<Pooling> asked, Assumptions& assumed) {
  if (asked) {
    const bool by_graph = *asked == Pooling::graph;
    if (!(by_graph ? graph.pooled_output : graph.token_output).empty()) return *asked;
    throw Error(
        ErrorCode::invalid_argument,
        fmt::format("cannot use `{}` pooling with this model", to_string(*asked)),
        by_graph ? "it has no `sentence_embedding` output" : "it gives one vector a text already",
        "leave out `--pooling`");
  }
  if (!graph.pooled_output.empty()) return Pooling::graph;
  if (declared.pooling.empty()) {
    assumed.emplace_back("mean pooling (`--pooling`)");
    return Pooling::mean;
  }
  if (declared.pooling == "lasttoken") return Pooling::last;
  const auto known = from_name<Pooling>(declared.pooling);
  if (known && known != Pooling::graph) return *known;
  throw Error(ErrorCode::unsupported, "cannot make this model's embeddings",
              fmt::format("its pooling is `{}`", declared.pooling),
              "pass `--pooling` mean, cls, max or last to use that instead");
}

int choose_length(const TextGraph& graph, const Declared& declared, std::optional<int> asked,
                  std::size_t special_tokens, Assumptions& assumed) {
  constexpr int kUsualLimit = 512;
  constexpr int kNoLimit = 1 << 20;
  const int least = static_cast<int>(special_tokens) + 1;
  const int most = graph.fixed_length > 0 ? static_cast<int>(graph.fixed_length)
                                          : declared.positions.value_or(kNoLimit);
  const int guess = declared.tokenizer_limit.value_or(declared.positions.value_or(kUsualLimit));
  const int length = asked.value_or(std::min(declared.max_tokens.value_or(guess), most));
  if (length < least || length > most) {
    throw Error(ErrorCode::invalid_argument, fmt::format("cannot cut texts at {} tokens", length),
                fmt::format("this model takes {} to {}", least, most),
                "pass `--max-tokens` a number in that range");
  }
  if (!asked && !declared.max_tokens) {
    assumed.push_back(fmt::format("at most {} tokens (`--max-tokens`)", length));
  }
  return length;
}

/// Also gives the hash of its file.
std::pair<Tokenizer, std::string> read_tokenizer(const ModelFiles& files, bool lowercase) {
  const auto content = files.read_checked("tokenizer.json");
  if (!content) {
    throw Error(ErrorCode::not_found, fmt::format("`{}` has no tokenizer", files.name),
                "there is no tokenizer.json beside the graph",
                "copy it from the original model, or write it with "
                "`AutoTokenizer.from_pretrained(NAME).save_pretrained(FOLDER)`");
  }
  return {Tokenizer::parse(*content, lowercase, files.memos),
          Hasher().add(*content).add(lowercase ? "lowercase" : "").hex()};
}

void log_assumptions(const Context& context, const ModelFiles& files, const Assumptions& assumed) {
  if (assumed.empty()) return;
  std::string source;
  if (!files.source.problem.empty()) {
    source = fmt::format(", and its source `{}` cannot be read ({})", files.source.name,
                         files.source.problem);
  }
  context.log(LogLevel::warning,
              fmt::format("`{}` does not declare how to make embeddings{}; assuming {}", files.name,
                          source, fmt::join(assumed, ", ")));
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

TextSpec TextSpec::for_vectors(const Context& context, const Model& model,
                               const EmbedOptions& options) {
  const ModelFiles& files = ModelAccess::files(model);
  TextGraph graph(model);
  Declared declared = read_declared(files);
  auto [tokenizer, digest] = read_tokenizer(files, declared.lowercase);
  graph.first_position = declared.first_position;

  Assumptions assumed;
  const Pooling pooling = choose_pooling(graph, declared, options.pooling, assumed);
  const bool by_graph = pooling == Pooling::graph;
  if (by_graph) declared.dense.clear();
  if (declared.unusable && !by_graph) throw Error(*declared.unusable);
  if (options.dimensions.value_or(1) < 1) {
    throw Error(ErrorCode::invalid_argument, "cannot keep so few dimensions",
                fmt::format("{} were asked for", options.dimensions.value_or(0)), "keep 1 or more");
  }
  if (!options.normalize && !declared.normalize && !by_graph) {
    assumed.emplace_back("unit length (`--no-normalize`)");
  }
  const int max_tokens =
      choose_length(graph, declared, options.max_tokens, tokenizer.special_tokens(), assumed);
  log_assumptions(context, files, assumed);
  for (const auto& [kind, prompt] : options.prompts) declared.prompts[kind] = prompt;
  return {.graph = std::move(graph),
          .tokenizer = std::move(tokenizer),
          .tokenizer_digest = digest,
          .pooling = pooling,
          .normalize = options.normalize.value_or(declared.normalize.value_or(!by_graph)),
          .max_tokens = max_tokens,
          .dense = std::move(declared.dense),
          .kept_dimensions = static_cast<std::size_t>(options.dimensions.value_or(0)),
          .prompts = {declared.prompts[TextKind::plain], declared.prompts[TextKind::query],
                      declared.prompts[TextKind::document]},
          .pools_prompt = declared.pools_prompt || by_graph || pooling == Pooling::cls};
}

TextSpec TextSpec::for_scores(const Model& model, std::optional<int> max_tokens) {
  const ModelFiles& files = ModelAccess::files(model);
  TextGraph graph(model, true);
  const Declared declared = read_declared(files);
  graph.first_position = declared.first_position;
  auto [tokenizer, digest] = read_tokenizer(files, declared.lowercase);
  // A cross-encoder is trained up to its tokenizer's limit, so that is no mere guess.
  Assumptions assumed;
  const int length =
      choose_length(graph, declared, max_tokens, tokenizer.pair_special_tokens() + 1, assumed);
  return {.graph = std::move(graph),
          .tokenizer = std::move(tokenizer),
          .tokenizer_digest = digest,
          .pooling = Pooling::graph,
          .normalize = false,
          .max_tokens = length,
          .scores = true};
}

TextRow TextSpec::row(std::string_view text) const {
  Encoding encoding = tokenizer.encode(text, static_cast<std::size_t>(max_tokens));
  return {.ids = std::move(encoding.ids), .truncated = encoding.truncated};
}

TextRow TextSpec::pair_row(std::string_view query, std::string_view document) const {
  Encoding encoding = tokenizer.encode_pair(query, document, static_cast<std::size_t>(max_tokens));
  return {.ids = std::move(encoding.ids),
          .types = std::move(encoding.type_ids),
          .truncated = encoding.truncated};
}

std::size_t TextSpec::unpooled_tokens(const std::string& prompt) const {
  if (pools_prompt || prompt.empty()) return 0;
  // All that the prompt gives by itself, but for a special token at the end.
  const TokenIds alone = row(prompt).ids;
  const TokenIds bare = row("").ids;
  return alone.size() - (!bare.empty() && !alone.empty() && alone.back() == bare.back() ? 1 : 0);
}

TaskKey TextSpec::key() const {
  TaskKey key{scores ? kRerankTask : kEmbedTask,
              {{"tokenizer", tokenizer_digest}, {"max_tokens", std::to_string(max_tokens)}}};
  if (scores) return key;
  key.options["pooling"] = to_string(pooling);
  key.options["normalize"] = normalize ? "true" : "false";
  for (const Dense& layer : dense) key.options["dense"] += layer.digest();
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
