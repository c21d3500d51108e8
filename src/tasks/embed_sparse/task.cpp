#include <fmt/format.h>

#include "base/named.h"
#include "tasks/embed/loaded_embed.h"
#include "tasks/embed/options.h"
#include "tasks/list.h"
#include "tasks/text/declared.h"

namespace ortune {
namespace {

[[noreturn]] void reject_fewer_terms() {
  throw Error(ErrorCode::invalid_argument, "cannot keep fewer dimensions of a sparse vector",
              "they are the tokens of the vocabulary", "leave out `--dimensions`");
}

class LoadedSparse final : public LoadedEmbed {
 public:
  using LoadedEmbed::LoadedEmbed;

  [[nodiscard]] Call call(const OptionValues& options) override {
    if (options.has("dimensions")) reject_fewer_terms();
    return LoadedEmbed::call(options);
  }

  [[nodiscard]] Tensors answer(TextRow& row) const override {
    const Tensor dense(DataType::float32, {1, static_cast<std::int64_t>(width())});
    for (std::size_t i = 0; i < row.terms.size(); ++i) {
      dense.mutable_data<float>()[row.terms[i]] = row.output[i];
    }
    return {{task().answer_names()[0], dense}};
  }

 protected:
  void keep(std::vector<float> output, TextRow& row) const override {
    for (std::int32_t term = 0; const float weight : output) {
      if (weight != 0) {
        row.terms.push_back(term);
        row.output.push_back(weight);
      }
      ++term;
    }
  }

  [[nodiscard]] Result result_of(TextRow& row, std::size_t /*dimensions*/) const override {
    return SparseVector{std::move(row.terms), std::move(row.output)};
  }
};

/// The model with a graph that pools its logits. `head` has the settings that it declares.
Model with_splade(const Model& model, Head head) {
  const GraphInfo& graph = model.info();
  if (find_named(graph.outputs, Head::kSpladeOutput) != nullptr) {
    return model;  // An export of ours.
  }
  const ValueInfo* logits = find_named(graph.outputs, "logits");
  // Some exporters give the only output another name.
  if (logits == nullptr && graph.outputs.size() == 1 &&
      graph.outputs[0].name != "last_hidden_state") {
    logits = graph.outputs.data();
  }
  if (logits == nullptr || (logits->shape && logits->shape->size() != 3) ||
      find_named(graph.inputs, "attention_mask") == nullptr) {
    throw Error(
        ErrorCode::invalid_model, fmt::format("`{}` is not a SPLADE model", model.name()),
        "that takes an `attention_mask`, and gives logits over the vocabulary for each token",
        "export it with `ortune convert MODEL -o DIR --task fill-mask`");
  }
  head.kind = Head::Kind::splade;
  head.output = logits->name;
  head.inputs = {"attention_mask"};
  return ModelAccess::with_head(model, head);
}

TaskFit fits_sparse(const Model& model, const OptionValues& options) {
  return takes_text(model) && special_pooling(model, options) == Pooling::splade ? TaskFit::specific
                                                                                 : TaskFit::none;
}

std::shared_ptr<const Task> open_sparse(const Context& /*context*/, const Model& given,
                                        const TaskRequest& request) {
  const auto options = request.options.as<EmbedOptions>();
  require_pooling(options, Pooling::splade);
  if (options.dimensions) reject_fewer_terms();
  std::ignore = with_splade(given, {});  // The wrong graph matters more than the wrong side files.
  Declared declared = read_declared(given, Gives::terms);
  if (declared.unusable) throw Error(*declared.unusable);
  declared.dimensions.reset();
  const Model model = with_splade(given, declared.head);
  TextSpec spec = TextSpec::of(model, TextGraph(model, kEmbeddingModel), declared,
                               RerankOptions::from(options));
  spec.pooling = Pooling::splade;
  spec.normalize = options.normalize.value_or(false);
  // Hidden states or a tagger's logits have the same shape, and would pass for terms.
  if (const std::size_t width = declared_width(model, spec);
      width > 0 && width < spec.tokenizer.vocabulary().size()) {
    throw Error(ErrorCode::invalid_model, fmt::format("`{}` is not a SPLADE model", model.name()),
                fmt::format("it gives {} numbers for each token, and its vocabulary has {}", width,
                            spec.tokenizer.vocabulary().size()),
                "leave out `--pooling`");
  }
  return std::make_shared<EmbeddingTask<LoadedSparse>>(
      embed_sparse_task(), model, request,
      EmbedSpec::around(std::move(spec), model, declared, options));
}

}  // namespace

const TaskSpec& embed_sparse_task() {
  static const TaskSpec spec{.name = "embed_sparse",
                             .command = "embed",
                             .class_name = "SparseEmbedder",
                             .noun = "text",
                             .inputs = {InputKind::text},
                             .result = ResultKind::sparse_vector,
                             .batching = Batching::tokens,
                             .options = &schema_of<EmbedOptions>(),
                             .measure = cosine_quality,
                             .limits = {kMeanCosineLimit, kWorstCosineLimit},
                             .fits = fits_sparse,
                             .open = open_sparse};
  return spec;
}

}  // namespace ortune
