#pragma once

#include "graph/kernels/filters.h"
#include "graph/kernels/tail.h"

namespace ortune {

/// Gives convolutions their twins, each in the form that is fastest for it.
class ConvolutionWriter {
 public:
  /// `int8` has the parameters of the layers that are to be quantised, by their outputs.
  ConvolutionWriter(FeatureMaps& maps, std::size_t panel, const Json& int8);

  /// Nothing is done for a node that is no convolution.
  MatchResult take(Node& node);

  [[nodiscard]] std::size_t quantised() const { return quantised_; }

 private:
  MatchResult take_plain(const Convolution& layer);
  MatchResult take_transposed(const Node& node);
  [[nodiscard]] std::vector<std::size_t> sides_for(const Convolution& layer,
                                                   const Sizes& extent) const;
  [[nodiscard]] bool leads_to_convolution(const std::string& value) const;
  Operands stored(const Constants& constants, const std::string& hint);
  void write(const fused::Signature& op, const FeatureMap& input, const Constants& constants,
             fused::Attributes attributes, const Tail& tail, Sizes extent,
             const std::string& row_gains = {});

  FeatureMaps& maps_;
  Editor& editor_;
  std::size_t panel_;
  const Json& int8_;
  bool has_int8_;                     ///< In any kind of layer.
  std::size_t winograd_weights_ = 0;  ///< Of all layers, before they are transformed.
  std::size_t quantised_ = 0;
  std::multimap<std::size_t, std::pair<std::string, Tensor>> stored_;  ///< By their sizes.
};

}  // namespace ortune
