#pragma once

// From a classifier's outputs to labels and scores, for any kind of input.

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "ortune/classifier.h"
#include "ortune/model.h"
#include "schema/schema.h"
#include "tasks/quality.h"

namespace ortune {

/// The limits of `close` and `fast` on the share of inputs that keep their labels. A label flips
/// when the noise crosses its margin, so flips grow with the noise and not with its square.
inline constexpr Limit kSameLabels{kTop1, "same top-1", &Gate::min_top1, 0.99, 0.95, 2};

struct Classes {
  /// What `config.json` says, or else Ultralytics' metadata.
  static Classes declared_by(const Model& model);
  /// `count` is the graph's number of classes, or 0 if it does not say. `labels` beat those of
  /// `config.json`. Throws Error (`invalid_argument`) if they are not one for each class.
  static Classes of(const Model& model, const std::string& output, std::size_t count,
                    const std::vector<std::string>& labels);

  /// The best `top` classes for the graph's output for one input.
  [[nodiscard]] Predictions rank(std::span<const double> outputs, std::size_t top) const;
  /// The share of inputs that keep their best class and, if scores are sigmoids, the set of classes
  /// that score over 0.5.
  [[nodiscard]] Measured measure(const Results& reference, const Results& actual) const;
  /// The graph's output for one input, from its answer to the gate.
  [[nodiscard]] std::vector<double> outputs_in(const Tensors& answer) const;

  std::vector<std::string> labels;
  bool multi_label = false;
  bool regression = false;     ///< The outputs are quantities.
  bool probabilities = false;  ///< The graph ends in a sigmoid or a softmax.
  /// The output is not named as logits, so values that add up to 1 are taken for probabilities.
  bool may_be_probabilities = false;
  std::vector<std::string> ids;  ///< timm's `label_names`, such as `n01440764`; often empty.
  std::size_t count = 0;         ///< 0 if neither the graph nor the labels say.
  std::size_t extra =
      0;  ///< How many other numbers follow the outputs in an answer's first tensor.

 private:
  [[nodiscard]] bool is_sigmoid(std::size_t outputs) const { return multi_label || outputs == 1; }
  [[nodiscard]] std::vector<double> scores_of(std::span<const double> outputs) const;
};

/// Whether it is declared as `[rows, numbers]`, or the same with further axes of length 1.
bool is_row_output(const ValueInfo& output);

// The rows that every classifier has in its table of options.
OptionRows labels_row(const std::vector<std::string>& labels);
OptionRows top_row(const int& top);

/// The per-call option `top`.
OptionValues top_option(std::size_t top);

}  // namespace ortune
