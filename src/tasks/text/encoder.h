#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "pipeline/buckets.h"
#include "tasks/text/text_spec.h"

namespace ortune {

/// Turns one batch of token ids into vectors. Safe to call from several threads.
class Encoder {
 public:
  Encoder(const TextSpec& spec, const Buckets& engine);

  /// A vector for each text; with Pooling::tokens, its tokens' vectors end to end. NaN and Inf are
  /// passed on.
  [[nodiscard]] std::vector<std::vector<float>> encode(
      std::span<const EncodedText* const> texts) const;

  [[nodiscard]] std::size_t dimensions() const { return dimensions_; }
  [[nodiscard]] bool shortens() const { return dimensions_ < whole_dimensions(); }
  /// Whether vectors have unit length, because the graph or ortune scales them.
  [[nodiscard]] bool normalizes() const { return normalizes_; }
  /// Whether fused kernels put the texts of a batch end to end.
  [[nodiscard]] bool skips_padding() const;

  /// Whether a text gets the same vector alone as beside a longer one, found by trying.
  [[nodiscard]] bool is_invariant() const;

 private:
  [[nodiscard]] Tensor run(std::span<const EncodedText* const> texts) const;
  [[nodiscard]] std::size_t find_width() const;
  [[nodiscard]] std::size_t whole_dimensions() const;
  [[nodiscard]] std::size_t find_dimensions() const;
  [[nodiscard]] bool graph_normalizes() const;
  /// From the graph's output for one text.
  [[nodiscard]] std::vector<float> finish(const EncodedText& text,
                                          std::span<const float> output) const;
  /// Takes one vector of the graph through the layers that follow it.
  void append_vector(std::span<const float> states, bool unscaled,
                     std::vector<float>& vectors) const;

  const TextSpec& spec_;
  const Buckets& engine_;
  // Of the graph as it is loaded, which fused kernels or a head may have given the pooling.
  Pooling pooling_;
  std::string output_;
  std::size_t width_;  ///< Of the graph's output.
  std::size_t dimensions_;
  bool normalizes_;
};

}  // namespace ortune
