#include "tasks/text/embed_spec.h"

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
  if (!declared.other_module.empty()) {
    throw Error(ErrorCode::unsupported, "cannot make this model's embeddings",
                fmt::format("they pass through a `{}` module, which is not in the graph",
                            declared.other_module),
                "export with `optimum-cli export onnx --library-name sentence_transformers`, which "
                "includes it; or pass `--pooling` to do without it");
  }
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

EmbedSpec EmbedSpec::resolve(const Context& context, const Model& model,
                             const EmbedOptions& options) {
  const ModelFiles& files = ModelAccess::files(model);
  TextGraph graph(model);
  const auto tokenizer_file = files.read("tokenizer.json");
  if (!tokenizer_file) {
    throw Error(ErrorCode::not_found, fmt::format("`{}` has no tokenizer", model.name()),
                "there is no tokenizer.json beside the graph",
                "copy it from the original model, or write it with "
                "`AutoTokenizer.from_pretrained(NAME).save_pretrained(FOLDER)`");
  }
  const Declared declared = read_declared(files);
  Tokenizer tokenizer = Tokenizer::parse(*tokenizer_file, declared.lowercase);
  graph.first_position = declared.first_position;

  Assumptions assumed;
  const Pooling pooling = choose_pooling(graph, declared, options.pooling, assumed);
  const bool by_graph = pooling == Pooling::graph;
  if (!options.normalize && !declared.normalize && !by_graph) {
    assumed.emplace_back("unit length (`--no-normalize`)");
  }
  const int max_tokens =
      choose_length(graph, declared, options.max_tokens, tokenizer.special_tokens(), assumed);
  log_assumptions(context, files, assumed);
  if (!declared.prompt.empty()) {
    context.log(LogLevel::warning,
                fmt::format("this model expects `{}` before each text; ortune does not add it",
                            declared.prompt));
  }
  return {.graph = std::move(graph),
          .tokenizer = std::move(tokenizer),
          .tokenizer_digest =
              Hasher().add(*tokenizer_file).add(declared.lowercase ? "lowercase" : "").hex(),
          .pooling = pooling,
          .normalize = options.normalize.value_or(declared.normalize.value_or(!by_graph)),
          .max_tokens = max_tokens};
}

TaskKey EmbedSpec::key() const {
  return {.name = kEmbedTask,
          .options = {{"tokenizer", tokenizer_digest},
                      {"pooling", std::string(to_string(pooling))},
                      {"normalize", normalize ? "true" : "false"},
                      {"max_tokens", std::to_string(max_tokens)}}};
}

const std::string& EmbedSpec::output() const {
  return pooling == Pooling::graph ? graph.pooled_output : graph.token_output;
}

Settings embed_defaults(int threads, Goal goal) {
  // Streams of one thread never wait for each other, and at this many tokens a batch's
  // activations still fit a core's cache.
  constexpr int kTokensAThread = 256;
  if (goal == Goal::latency) return {.threads = threads, .batch_tokens = kTokensAThread * threads};
  return {.threads = threads, .streams = threads, .batch_tokens = kTokensAThread};
}

}  // namespace ortune
