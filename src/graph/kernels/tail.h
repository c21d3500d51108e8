#pragma once

#include "graph/kernels/activation.h"
#include "graph/kernels/feature_maps.h"

namespace ortune {

/// The nodes after a feature map that its producer can compute as it stores it.
class Tail {
 public:
  /// With nothing taken in yet. `first` is a user of `value` that need not be its only one,
  /// unless it is part of an activation.
  Tail(const FeatureMaps& maps, std::string value, Sizes extent, std::int64_t channels,
       const Node* first = nullptr);

  /// Batch norms, and sums and products with a constant for each channel.
  Tail& take_affine();
  /// A residual sum and an activation, in either order.
  Tail& take_epilogue();
  Tail& take_activation();

  /// Sets what stands for the residual and the activation.
  void describe(Operands& operands, fused::Attributes& attributes) const;

  std::string result;
  std::vector<float> gain;
  std::vector<float> shift;
  bool is_affine = false;  ///< Whether those two have come from any node.

 private:
  [[nodiscard]] const Node* next() const;
  [[nodiscard]] std::vector<double> by_channel(const std::string& value) const;
  bool take_batch_norm(const Node& node);
  bool take_arithmetic(const Node& node);
  bool then(const std::vector<double>& factors, const std::vector<double>& terms);
  bool take_residual();

  const FeatureMaps& maps_;
  const Editor& editor_;
  std::string start_;
  const Node* first_;
  Sizes extent_;
  std::optional<MapPiece> residual_;
  bool residual_last_ = false;
  Activated activated_;
};

}  // namespace ortune
