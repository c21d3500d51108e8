#include "session/shared_weights.h"

#include "base/elements.h"
#include "base/named.h"
#include "session/rewritten.h"

namespace ortune {

SharedWeights::SharedWeights(std::shared_ptr<const ort::Library> given, const Model& model)
    : library(std::move(given)),
      packed(library->create(library->api().ReleasePrepackedWeightsContainer,
                             library->api().CreatePrepackedWeightsContainer)) {
  constexpr std::size_t kWorthSharing = 16'384;
  const Document document = read_document(model);
  for (const auto& [name, initializer] : document.graph.initializers) {
    const Tensor& tensor = initializer.tensor;
    if (tensor.bytes().size() < kWorthSharing || !is_byte_addressable(tensor.type()) ||
        find_named(document.graph.inputs, name) != nullptr) {
      continue;
    }
    tensors.push_back({name, tensor});
    values.push_back(ort::wrap(*library, tensor));
  }
}

void SharedWeights::add_to(ort::OrtSessionOptions* options) const {
  const ort::Api& api = library->api();
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    api.check(api.AddInitializer(options, tensors[i].name.c_str(), values[i].get()));
  }
}

}  // namespace ortune
