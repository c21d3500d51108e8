#include <algorithm>
#include <cmath>
#include <map>

#include "graph/precision/int8.h"
#include "graph/precision/linear.h"
#include "graph/precision/smoothing.h"

namespace ortune {

Calibration calibrate_int8(const Document& document, const Observe& observe,
                           const CalibrationOptions& options) {
  Calibration result{{{"weight_bits", options.weight_bits}, {"layers", Json::object()}}};
  Document copy = document;
  edit_main(copy, [&](const Editor& editor) {
    const std::vector<Linear> layers = find_linears(editor);
    std::map<std::string, LayerInputs> seen;
    std::vector<std::string> values;
    for (const Linear& layer : layers) {
      const std::string& input = layer.node->input(0);
      if (seen.try_emplace(input, layer.inputs).second) values.push_back(input);
    }
    if (values.empty()) return;
    observe(document, values, [&](const Tensors& tensors) {
      for (const auto& [name, tensor] : tensors) seen.at(name).add(tensor.data<float>());
    });
    for (const Linear& layer : layers) {
      const LayerInputs& activations = seen.at(layer.node->input(0));
      const Tensor matrix = layer.matrix();
      if (activations.count == 0 || !std::ranges::all_of(matrix.data<float>(), [](float weight) {
            return std::isfinite(weight);
          })) {
        continue;
      }
      const Int8Fit fit = fit_int8(matrix, activations, options.weight_bits);
      result.parameters["layers"][layer.name] = fit.layer.to_json();
      result.errors[layer.name] = fit.error;
    }
  });
  return result;
}

}  // namespace ortune
