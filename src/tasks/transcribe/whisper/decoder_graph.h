#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "tasks/transcribe/whisper/decoder_cache.h"

namespace ortune {

/// Makes the calls of one decoder graph, whichever of the exporters' inputs it has.
class DecoderGraph {
 public:
  struct Call {
    Tensors inputs;
    Tensors outputs;  ///< The logits first.
  };

  /// Throws if the graph has an input that is not known, or lacks an output.
  DecoderGraph(const Model& model, const DecoderShape& shape);

  /// Reads the prompt and the encoder's output, and fills a row of the cache.
  [[nodiscard]] Call start(const DecoderCache& cache, std::size_t row,
                           std::span<const Token> prompt, const Tensor& hidden) const;
  /// Reads a token for each of the first rows, and appends to the cache or fills its other side.
  [[nodiscard]] Call step(const DecoderCache& cache, std::span<const Token> tokens) const;
  /// For a call on a device: all inputs but the encoder's output at the start, and all but the
  /// cache once it holds `length` tokens.
  [[nodiscard]] Tensors controls(std::size_t rows, std::span<const Token> tokens,
                                 std::size_t length) const;

  [[nodiscard]] DataType cache_type() const { return cache_type_; }
  /// Whether it has been through append_in_place().
  [[nodiscard]] bool appends() const { return appends_; }

 private:
  enum class Role {
    ids,
    hidden,
    branch,
    positions,
    text_past,
    audio_past,
    past_length,
    past_shape
  };

  struct Input {
    ValueInfo declared;
    Role role;
    std::size_t entry = 0;
  };

  static Input input_for(const Model& model, const ValueInfo& declared, std::size_t entries);

  /// `length` tokens come before those of the call.
  [[nodiscard]] Tensor control(const Input& input, std::size_t rows, std::span<const Token> tokens,
                               std::size_t length) const;

  DecoderShape shape_;
  std::vector<Input> inputs_;
  std::vector<std::string> text_outputs_;
  std::vector<std::string> audio_outputs_;
  DataType logits_type_;
  DataType cache_type_ = DataType::float32;
  bool appends_;
};

/// The graph that runs at each step.
const Model& stepping_decoder(const SpeechSpec& spec);

/// Valid inputs: the prompt for a first decoder, and a step in mid-sentence for the others.
Tensors decoder_sample(const SpeechSpec& spec, const Model& module);

/// Throws unless the module has this input or output, in float32 or float16.
const ValueInfo& require_floats(const Model& module, const std::vector<ValueInfo>& values,
                                std::string_view name);

}  // namespace ortune
