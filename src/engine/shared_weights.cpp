#include "engine/shared_weights.h"

#include "base/copy.h"
#include "base/elements.h"
#include "base/named.h"
#include "engine/rewritten.h"
#include "models/model_files.h"

namespace ortune {

SharedWeights::SharedWeights(std::shared_ptr<const ort::Library> given, const Model& model)
    : library(std::move(given)),
      packed(library->create(library->api().ReleasePrepackedWeightsContainer,
                             library->api().CreatePrepackedWeightsContainer)) {
  constexpr std::size_t kWorthSharing = 16'384;
  const ModelFiles& files = ModelAccess::files(model);
  const bool maps_originals =
      !files.graph.empty() && !model.info().external_files.empty() && !files.copy && !files.brief;
  const Document document = read_document(model);
  for (const auto& [name, initializer] : document.graph.initializers) {
    const Tensor& tensor = initializer.tensor;
    if (tensor.bytes().size() < kWorthSharing || !is_byte_addressable(tensor.type()) ||
        find_named(document.graph.inputs, name) != nullptr) {
      continue;
    }
    Tensor& held = tensors.emplace_back(NamedTensor{name, tensor}).tensor;
    if (maps_originals) {
      held = Tensor(tensor.type(), tensor.shape());
      copy_block(tensor.bytes(), held.mutable_bytes().begin());
    }
    values.push_back(ort::wrap(*library, held));
  }
  ModelAccess::confirm(model);
}

void SharedWeights::add_to(ort::OrtSessionOptions* options) const {
  const ort::Api& api = library->api();
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    api.check(api.AddInitializer(options, tensors[i].name.c_str(), values[i].get()));
  }
}

}  // namespace ortune
