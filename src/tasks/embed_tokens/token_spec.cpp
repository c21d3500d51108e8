#include "tasks/embed_tokens/token_spec.h"

#include <fmt/format.h>

#include "tasks/embed/loaded_embed.h"
#include "tasks/text/declared.h"

namespace ortune {
namespace {

/// Whether the graph ends with the transformer. Exporters that include the projection either give
/// the output another name, or declare its width.
bool lacks_projection(const Model& model, const TextSpec& spec, const Declared& declared) {
  const std::string& output = spec.graph.token_output;
  if (output != "last_hidden_state" && output != "token_embeddings") return false;
  const std::size_t width = declared_width(model, spec);
  const std::size_t hidden =
      declared.layers.empty() ? declared.hidden_size : declared.layers[0].inputs;
  return width == 0 || width == hidden;
}

}  // namespace

EmbedSpec token_spec_of(const Model& model, const EmbedOptions& options) {
  require_pooling(options, Pooling::tokens);
  TextGraph graph(model, kEmbeddingModel);
  if (graph.token_output.empty()) {
    throw Error(ErrorCode::invalid_argument, "cannot use `tokens` pooling with this model",
                "it gives one vector a text already", "leave out `--pooling`");
  }
  const bool is_late = LateInteraction::is_declared(with_source(model, true));
  Declared declared = read_declared(model, is_late ? Gives::token_vectors : Gives::vector);
  TextSpec spec = TextSpec::of(model, std::move(graph), declared, RerankOptions::from(options));
  spec.pooling = Pooling::tokens;
  spec.normalize = options.normalize.value_or(true);
  if (!is_late) {
    declared.dimensions.reset();  // It is for the pooled vector.
  } else if (lacks_projection(model, spec, declared)) {
    if (declared.unusable) throw Error(*declared.unusable);
    if (declared.layers.empty()) {
      throw Error(
          ErrorCode::unsupported, fmt::format("cannot make the vectors of `{}`", model.name()),
          "its graph ends before ColBERT's projection, and no `Dense` module has that",
          "pick a graph that includes it with `--file`, such as vespa_colbert.onnx; or save "
          "the model with PyLate, and copy modules.json and the Dense folders");
    }
    spec.layers = std::move(declared.layers);
  }
  return EmbedSpec::around(std::move(spec), model, declared, options);
}

}  // namespace ortune
