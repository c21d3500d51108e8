#pragma once

#include <string>
#include <vector>

#include "ortune/classifier.h"
#include "tasks/towers.h"

namespace ortune {

/// Classifies with two towers and no training: a label's logit is how near its text lies to the
/// picture.
class ZeroShot {
 public:
  /// Throws Error (`invalid_argument`) if there are no labels, or if the scale of the logits is in
  /// neither `options` nor the model's files.
  ZeroShot(const Context& context, const Model& model, const ClassifyOptions& options);

  /// Runs the text tower on the CPU, as it is, so that every plan has the same labels' vectors.
  [[nodiscard]] Tensor label_vectors(const Context& context, const SessionOptions& session) const;
  /// From those and the picture tower's output.
  [[nodiscard]] std::vector<double> logits(const Tensor& label_vectors,
                                           const Tensor& picture) const;

  /// A hash of all that makes the logits, but for the picture tower.
  [[nodiscard]] std::string digest() const;

 private:
  Model text_model_;
  std::vector<std::string> texts_;
  LogitLine line_;
};

}  // namespace ortune
