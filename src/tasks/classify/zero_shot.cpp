#include "tasks/classify/zero_shot.h"

#include <fmt/format.h>

#include <cmath>
#include <numeric>

#include "base/hash.h"
#include "ortune/embedder.h"
#include "ortune/error.h"

namespace ortune {
namespace {

std::vector<std::string> label_texts(const ClassifyOptions& options, bool by_softmax) {
  if (options.labels.size() < (by_softmax ? 2 : 1)) {
    throw Error(
        ErrorCode::invalid_argument, "there are too few labels",
        "this model has no classes of its own, and chooses among the texts that it is given",
        "pass `--labels FILE` with two or more, one a line");
  }
  // That of transformers' pipeline.
  const std::string pattern = options.label_template.value_or("This is a photo of {}.");
  const std::size_t place = pattern.find("{}");
  if (place == std::string::npos) {
    throw Error(ErrorCode::invalid_argument, "`--label-template` is not valid",
                "it has no `{}` for the label", "write it like `a photo of a {}`");
  }
  std::vector<std::string> texts(options.labels.size(), pattern);
  for (std::size_t i = 0; i < texts.size(); ++i) texts[i].replace(place, 2, options.labels[i]);
  return texts;
}

}  // namespace

ZeroShot::ZeroShot(const Context& context, const Model& model, const ClassifyOptions& options)
    : text_model_(ModelAccess::with_head(text_tower(context, model), {})) {
  const bool by_sigmoid = is_siglip(ModelAccess::files(model));
  texts_ = label_texts(options, !by_sigmoid);
  const bool given = options.logit_scale && (options.logit_bias || !by_sigmoid);
  const auto own = given ? LogitLine() : logit_line_of(context, model);
  if (!own) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("`{}` does not say how cosines become scores", model.name()),
                "only the graph of both towers has that, as `logit_scale`",
                by_sigmoid
                    ? "put that model.onnx beside them, or pass `--logit-scale` and `--logit-bias`"
                    : "put that model.onnx beside them, or pass `--logit-scale`, which is 100 for "
                      "OpenAI's CLIP");
  }
  line_ = {options.logit_scale.value_or(own->scale), options.logit_bias.value_or(own->bias)};
  if (!std::isfinite(line_.scale + line_.bias) || line_.scale <= 0) {
    throw Error(ErrorCode::invalid_argument, "`--logit-scale` or `--logit-bias` is not valid",
                "its value is out of range", "use finite numbers, and a scale over 0");
  }
}

Tensor ZeroShot::label_vectors(const Context& context, const SessionOptions& session) const {
  SessionOptions plain{.runtime = session.runtime,
                       .providers = {"cpu"},
                       .cache = session.cache,
                       .use_saved_plan = false};
  plain.overrides.threads = session.overrides.threads;
  return Embedder(context, text_model_, {.normalize = true}, plain).embed(texts_);
}

std::vector<double> ZeroShot::logits(const Tensor& label_vectors, const Tensor& picture) const {
  const std::vector<double> vector = picture.to_doubles();
  if (std::cmp_not_equal(vector.size(), label_vectors.shape()[1])) {
    throw Error(ErrorCode::invalid_model, "the two towers do not fit each other",
                fmt::format("their vectors have {} and {} numbers", vector.size(),
                            label_vectors.shape()[1]),
                "export both with their projections");
  }
  const double length =
      std::sqrt(std::inner_product(vector.begin(), vector.end(), vector.begin(), 0.0));
  std::vector<double> all(texts_.size());
  for (std::size_t i = 0; i < all.size(); ++i) {
    const double dot = std::inner_product(vector.begin(), vector.end(),
                                          &label_vectors.data<float>()[i * vector.size()], 0.0);
    all[i] = (line_.scale * (length == 0 ? 0 : dot / length)) + line_.bias;
  }
  return all;
}

std::string ZeroShot::digest() const {
  Hasher hasher;
  hasher.add(text_model_.digest()).add(fmt::format("{:g} {:g}", line_.scale, line_.bias));
  for (const std::string& text : texts_) hasher.add(text);
  return hasher.hex();
}

}  // namespace ortune
