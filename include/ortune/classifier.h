#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ortune/context.h"
#include "ortune/export.h"
#include "ortune/media_source.h"
#include "ortune/model.h"
#include "ortune/session_options.h"
#include "ortune/tensor.h"

namespace ortune {

class LoadedTask;

/// Pillow's filters, with its numbers. All but `nearest` are antialiased.
enum class Resample { nearest, lanczos, bilinear, bicubic, box, hamming };

ORTUNE_API std::string_view to_string(Resample resample) noexcept;

/// How a picture becomes the model's input. What is unset comes from the model's files.
struct ClassifyOptions {
  std::optional<int> image_size;  ///< The side of the square that the model sees.
  /// The share of the resized picture's side that the square takes, from its centre.
  std::optional<double> crop;
  /// Whether the picture keeps its proportions when it is resized, or is stretched to a square.
  std::optional<bool> keep_aspect;
  std::optional<Resample> resample;
  /// For red, green and blue: the model gets `(pixel / 255 - mean) / deviation`.
  std::optional<std::array<double, 3>> mean;
  std::optional<std::array<double, 3>> deviation;
  std::optional<bool> bgr;  ///< Whether the model takes blue first.
  /// One for each class. A model of two towers, such as CLIP, chooses among these texts.
  std::vector<std::string> labels;

  // For two towers. A label's logit is `logit_scale * cosine + logit_bias`.
  std::optional<std::string> label_template;  ///< `{}` stands for the label.
  std::optional<double> logit_scale;
  std::optional<double> logit_bias;
};

struct Prediction {
  std::size_t index = 0;  ///< Of the class.
  std::string label;      ///< Empty if the model names none.
  /// The softmax of `logit`; its sigmoid where the model declares that several labels can hold.
  /// Where the graph gives probabilities, `logit` itself.
  float score = 0;
  float logit = 0;  ///< What the graph gives, which may be a probability already.
};

/// The likeliest classes of one picture, the best first.
using Predictions = std::vector<Prediction>;

/// Classifies pictures, each uint8 RGB `[height, width, 3]` of any size. Cheap to copy, and safe to
/// call from several threads.
///
/// `top` is the most classes to return for a picture.
class ORTUNE_API Classifier {
 public:
  /// Gives picture `index`, or nothing to leave it out.
  using Loader = std::function<std::optional<Tensor>(std::size_t index)>;
  /// Called on the calling thread, in order, for every picture. One left out has no predictions.
  using Sink = std::function<void(std::size_t index, Predictions predictions)>;

  /// Throws Error (`invalid_argument`) if neither `options` nor the model's files say how to
  /// prepare a picture.
  Classifier(const Context& context, const Model& model, const ClassifyOptions& options = {},
             const SessionOptions& session = {});

  [[nodiscard]] Predictions classify(const Tensor& image, std::size_t top = 5) const;
  [[nodiscard]] std::vector<Predictions> classify(std::span<const Tensor> images,
                                                  std::size_t top = 5) const;

  /// Classifies any number of pictures in constant memory. `source` is called on the calling
  /// thread, a few batches ahead of `sink`, while the model runs; a picture's memory must stay as
  /// it is until `sink` has its result.
  void stream(const MediaSource& source, const Sink& sink, std::size_t top = 5) const;
  /// The same for `count` pictures that can be decoded in any order: `load` is called from several
  /// threads at once.
  void stream(std::size_t count, const Loader& load, const Sink& sink, std::size_t top = 5) const;

  /// By the index of their class; empty if the model names none.
  [[nodiscard]] const std::vector<std::string>& labels() const noexcept;
  /// What is done to a picture, in words.
  [[nodiscard]] std::string preprocessing() const;
  [[nodiscard]] const Configuration& configuration() const noexcept;
  /// A hash of everything that affects the scores beyond the `exact` tolerance.
  [[nodiscard]] std::string fingerprint() const;

 private:
  std::shared_ptr<LoadedTask> impl_;
};

}  // namespace ortune
