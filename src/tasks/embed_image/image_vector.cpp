#include "tasks/embed_image/image_vector.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/named.h"
#include "models/side_files.h"
#include "tasks/classes.h"
#include "tasks/floats.h"
#include "tasks/pictures/image_spec.h"
#include "tasks/text/pooling.h"
#include "tasks/towers.h"

namespace ortune {
namespace {

struct BackboneConfig {
  explicit BackboneConfig(const Model& model) {
    with_side_file(ModelAccess::files(model), "config.json", [&](const Json& config) {
      const auto size = [&](const char* key) { return optional_member<std::int64_t>(config, key); };
      const std::string type = optional_member<std::string>(config, "model_type").value_or("");
      is_dino = type.starts_with("dinov2") || type == "dinov3_vit";
      hidden_size = size("hidden_size").value_or(0);
      features = size("num_features").value_or(0);
      classes = size("num_classes");
    });
  }

  bool is_dino = false;  ///< Its `pooler_output` is the class token.
  std::int64_t hidden_size = 0;
  // timm's.
  std::int64_t features = 0;
  std::optional<std::int64_t> classes;
};

std::int64_t axis_of(const ValueInfo& output, std::size_t axis) {
  return output.shape ? output.shape->at(axis).size.value_or(0) : 0;
}

/// The output that is one vector for each picture already, and is not a classifier's.
const ValueInfo* vector_output(const Model& model, const BackboneConfig& config) {
  const std::vector<ValueInfo>& outputs = model.info().outputs;
  if (const ValueInfo* tower = find_named(outputs, tower_output(model))) return tower;
  const auto found = std::ranges::find_if(outputs, [&](const ValueInfo& output) {
    const bool has_classes =
        output.name.ends_with("logits") ||
        (is_row_output(output) && axis_of(output, 1) > 0 && axis_of(output, 1) == config.classes &&
         config.classes != config.features);
    return is_row_output(output) && !has_classes;
  });
  return found == outputs.end() ? nullptr : &*found;
}

/// A vector for each patch, or a feature map.
const ValueInfo* states_output(const Model& model) {
  const std::vector<ValueInfo>& outputs = model.info().outputs;
  if (const ValueInfo* states = find_named(outputs, "last_hidden_state")) return states;
  const auto found = std::ranges::find_if(outputs, [](const ValueInfo& output) {
    const bool is_answer = output.name.ends_with("logits") || output.name.starts_with("pred");
    return !is_answer && is_floating(output.type) && output.shape && !is_row_output(output) &&
           (output.shape->size() == 3 || output.shape->size() == 4);
  });
  return found == outputs.end() ? nullptr : &*found;
}

bool is_feature_map(const ValueInfo* states) {
  return states != nullptr && states->shape && states->shape->size() == 4;
}

/// Throws unless there are `states`, and `pooling` makes one vector of them.
void check_pooling(const Model& model, const ValueInfo* states, std::optional<Pooling> pooling) {
  if (!pooling && (states == nullptr || states->name != "last_hidden_state")) {
    reject_picture_graph(model, "give a vector for an image",
                         states == nullptr ? "an embedder gives features"
                                           : "`--pooling` mean or max makes one of a feature map");
  }
  const bool is_map = is_feature_map(states);
  if (states == nullptr || (pooling != Pooling::mean && pooling != Pooling::max &&
                            (pooling != Pooling::cls || is_map))) {
    throw Error(
        ErrorCode::invalid_argument,
        pooling ? fmt::format("cannot use `{}` pooling with this model", to_string(*pooling))
                : fmt::format("`{}` does not declare its pooling", model.name()),
        states == nullptr ? "it gives no vector for each patch"
                          : "it gives a vector for each patch",
        states == nullptr ? "leave out `--pooling`"
                          : fmt::format("pass `--pooling` {}mean or max, as its model card says",
                                        is_map ? "" : "cls, "));
  }
}

}  // namespace

bool ImageVector::is_declared(const Model& model) {
  if (has_towers(model)) return true;
  if (!picture_graph(model)) return false;
  const BackboneConfig config(model);
  const ValueInfo* vector = vector_output(model, config);
  if (config.is_dino && find_named(model.info().outputs, "last_hidden_state") != nullptr) {
    return true;
  }
  if (vector == nullptr) return false;
  // A classifier on such a backbone has its config.json too, and may name its logits anything.
  const std::int64_t width = axis_of(*vector, 1);
  if (config.is_dino) {
    return vector->name == "pooler_output" || (width > 0 && width == config.hidden_size);
  }
  return config.classes == 0 || !tower_output(model).empty() ||
         (width > 0 && width == config.features && width != config.classes);
}

ImageVector ImageVector::of(const Model& model, std::optional<Pooling> pooling) {
  const BackboneConfig config(model);
  const ValueInfo* vector = vector_output(model, config);
  const ValueInfo* states = states_output(model);
  const bool is_classifier = !Classes::declared_by(model).labels.empty() && !is_declared(model) &&
                             find_named(model.info().outputs, "pooler_output") == nullptr;
  if (!pooling && vector == nullptr && config.is_dino) pooling = Pooling::cls;
  if (pooling.value_or(Pooling::graph) == Pooling::graph && vector != nullptr &&
      (pooling || !is_classifier)) {
    return {vector->name, Pooling::graph, static_cast<std::size_t>(axis_of(*vector, 1))};
  }
  check_pooling(model, states, pooling);
  const bool is_map = is_feature_map(states);
  std::int64_t width = axis_of(*states, is_map ? 1 : 2);
  if (width == 0 && config.is_dino) width = config.hidden_size;
  return {states->name, pooling.value_or(Pooling::cls), static_cast<std::size_t>(width)};
}

std::vector<float> ImageVector::from(const Tensor& row) const {
  const Tensor floats = converted(row, DataType::float32);
  const std::span<const float> values = floats.data<float>();
  if (pooling == Pooling::graph) return {values.begin(), values.end()};
  const Shape& shape = row.shape();
  std::vector<float> vector(static_cast<std::size_t>(shape.size() == 3 ? shape[2] : shape[1]));
  if (shape.size() == 3) {
    pool(pooling, values, vector);
    return vector;
  }
  for (std::size_t channel = 0; channel < vector.size(); ++channel) {
    const std::size_t places = values.size() / vector.size();
    pool(pooling, values.subspan(channel * places, places), std::span(vector).subspan(channel, 1));
  }
  return vector;
}

}  // namespace ortune
