#include "tasks/rerank/pair_spec.h"

#include <fmt/format.h>

#include "base/hash.h"
#include "base/named.h"
#include "models/known_keys.h"
#include "models/side_files.h"
#include "tasks/probabilities.h"
#include "tasks/text/modules.h"
#include "tasks/text/pooling.h"
#include "tasks/text/text_task.h"

namespace ortune {
namespace {

constexpr const char* kQwen3 = "qwen3";

bool has_pooled_head(const ModelFiles& files) try {
  return Modules(files).has("Pooling") &&
         with_side_file(files, "config_sentence_transformers.json", [](const Json& config) {
           return member(config, "model_type") == "CrossEncoder";
         });
} catch (const Error&) {
  return false;
}

Gives way_to_score(const Model& model) {
  const GraphInfo& graph = model.info();
  const ValueInfo* logits = find_named(graph.outputs, "logits");
  if (find_named(graph.outputs, Head::kChoiceOutput) != nullptr ||
      (logits != nullptr && logits->shape && logits->shape->size() == 3)) {
    return Gives::next_token;
  }
  return logits == nullptr && has_pooled_head(with_source(model, true)) ? Gives::pooled_score
                                                                        : Gives::logit;
}

std::optional<PairTemplate> choose_template(const Model& model, const Declared& declared,
                                            Gives gives, const std::string& asked) {
  if (asked == kQwen3) return PairTemplate::qwen3();
  if (!asked.empty()) {
    if (auto given = PairTemplate::parse(asked)) return given;
    throw Error(ErrorCode::invalid_argument, "`--pair-template` is not valid",
                "it must hold the query and the document, and no Jinja but `set`, `selectattr` and "
                "`default`",
                "pass `qwen3`, or write it as docs/search.md shows");
  }
  if (!declared.templated && gives != Gives::next_token) return std::nullopt;
  if (auto own = PairTemplate::parse(declared.chat_template)) return own;
  const bool is_qwen3 = declared.model_type == kQwen3;
  if (gives == Gives::next_token && declared.head.tokens.empty()) {
    if (is_qwen3) return PairTemplate::qwen3();
    throw Error(
        ErrorCode::invalid_model, fmt::format("`{}` is not a reranker", model.name()),
        "it gives logits for each token, and declares no template for a query and a document",
        "`ortune run` gives any model's own outputs; for a causal model that answers yes or no, "
        "pass `--pair-template`");
  }
  const Error error = cannot_follow("tokenizer_config.json", "a chat template for its pairs");
  throw Error(error.code(), error.message(), error.cause(),
              is_qwen3 ? "for a conversion of Qwen3-Reranker, pass `--pair-template qwen3`"
                       : "pass the text around a pair with `--pair-template`");
}

/// The logit of `yes` less that of `no`, unless the model's files name other tokens.
Model with_choice(const Model& model, Head head, const Tokenizer& tokenizer) {
  if (find_named(model.info().outputs, Head::kChoiceOutput) != nullptr) {
    return model;  // Our export.
  }
  head.kind = Head::Kind::choice;
  head.output = "logits";
  if (head.tokens.empty()) {
    const auto yes = tokenizer.find("yes");
    const auto no = tokenizer.find("no");
    if (!yes || !no) {
      throw Error(ErrorCode::invalid_model, fmt::format("`{}` is not a reranker", model.name()),
                  "its vocabulary lacks `yes` or `no`, and its files name no other answers",
                  "save it with sentence-transformers' `LogitScore`, and copy those files");
    }
    head.tokens = {*yes, *no};
  }
  return ModelAccess::with_head(model, head);
}

}  // namespace

bool PairSpec::is_declared(const Model& model) {
  const ModelFiles files = with_source(model, false);
  return logits_per_text(model) == 1 || Modules::lists(files, "LogitScore") ||
         has_pooled_head(files);
}

PairSpec PairSpec::of(const Model& model, const RerankOptions& options) {
  const Gives gives = way_to_score(model);
  // A causal model's graph gets its outputs below.
  const TextGraph graph(model, {.noun = "cross-encoder",
                                .logits = gives == Gives::logit,
                                .pairs = true,
                                .raw = gives == Gives::next_token});
  Declared declared = read_declared(model, gives);
  auto pair_template = choose_template(model, declared, gives, options.pair_template);
  if (declared.unusable) throw Error(*declared.unusable);
  declared.tokens_by_kind.clear();
  PairSpec spec{model, TextSpec::of(model, graph, declared, options), declared.activation};
  TextSpec& text = spec.text;
  text.call.prompt = options.instruction.value_or(declared.prompts.of(TextKind::plain));
  require_utf8(text.call.prompt, "the instruction");
  if (pair_template) {
    const auto [before, after] = pair_template->around({}, "\n");
    text.key_options["template"] = Hasher().add(before).add(after).hex();
    // A classifier on a causal model finds the last token by this id.
    text.padding_id = declared.padding_id.value_or(text.padding_id);
    text.pair_template = std::move(pair_template);
  }
  if (gives == Gives::next_token) {
    spec.model = with_choice(model, declared.head, text.tokenizer);
    text.graph.token_output = Head::kChoiceOutput;
    text.pooling = Pooling::last;
  } else if (gives == Gives::pooled_score) {
    text.pooling = pooling_named(declared.pooling);
    if (graph.token_output.empty() || !declared.pools_prompt) {
      throw cannot_follow("modules.json",
                          "a head that needs other hidden states than the graph gives");
    }
    text.layers = std::move(declared.layers);
    text.key_options["pooling"] = to_string(text.pooling);
    for (const VectorLayer& layer : text.layers) text.key_options["dense"] += layer.digest;
  } else if (gives_probabilities(model, graph.pooled_output)) {
    spec.activation.reset();
  }
  return spec;
}

}  // namespace ortune
