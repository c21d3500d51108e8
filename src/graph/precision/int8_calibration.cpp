// Fits each layer of the `int8` rewrite to the activations that it will see.

#include <algorithm>
#include <cmath>
#include <map>

#include "graph/passes/passes.h"
#include "graph/passes/qkv.h"
#include "graph/precision/int8.h"
#include "graph/precision/int8_fit.h"
#include "graph/precision/linear.h"
#include "graph/shapes/from_sizes.h"

namespace ortune {
namespace {

/// Layers of one input get the same parameters, so that it is quantised once.
void fit_together(const std::vector<Linear>& layers, const LayerInputs& seen, int weight_bits,
                  Calibration& result) {
  std::vector<Tensor> matrices;
  std::vector<std::string> names;
  for (const Linear& layer : layers) {
    Tensor matrix = layer.matrix();
    if (!std::ranges::all_of(matrix.data<float>(),
                             [](float each) { return std::isfinite(each); })) {
      continue;
    }
    matrices.push_back(std::move(matrix));
    names.push_back(layer.name);
  }
  if (seen.count == 0 || matrices.empty()) return;
  Int8Fit fit =
      fit_int8(matrices.size() == 1 ? matrices[0] : side_by_side(matrices), seen, weight_bits);
  for (std::size_t i = 0; i < names.size(); ++i) {
    // A centred input has no mean to correct for.
    if (fit.layer.centre.empty()) {
      fit.layer.correction =
          correction_for(matrices[i], seen, fit.layer, quantise_weights(matrices[i], fit.layer));
    }
    result.parameters["layers"][names[i]] = fit.layer.to_json();
    result.errors[names[i]] = fit.error;
  }
}

}  // namespace

Calibration calibrate_int8(const Document& document, const Observe& observe,
                           const CalibrationOptions& options) {
  Calibration result{{{"weight_bits", options.weight_bits}, {"layers", Json::object()}}};
  Document products = document;
  if (pointwise_as_products(products)) result.parameters["pointwise"] = true;
  Document copy = products;
  edit_main(copy, [&](const Editor& editor) {
    std::map<std::string, std::vector<Linear>> layers;  // By their input.
    std::map<std::string, LayerInputs> seen;
    std::vector<std::string> values;
    for (const Linear& layer : find_linears(editor)) {
      const std::string& input = layer.node->input(0);
      if (follows_from_sizes(editor, input)) continue;  // The kernels compute it ahead of time.
      if (seen.try_emplace(input, layer.inputs).second) values.push_back(input);
      if (layer.inputs == seen.at(input).sums.size()) layers[input].push_back(layer);
    }
    if (values.empty()) return;
    observe(products, values, [&](const Tensors& tensors) {
      for (const auto& [name, tensor] : tensors) seen.at(name).add(tensor.data<float>());
    });
    for (const auto& [input, group] : layers) {
      fit_together(group, seen.at(input), options.weight_bits, result);
    }
  });
  return result;
}

}  // namespace ortune
