#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "tasks/transcribe/whisper/speech_spec.h"

namespace ortune {

/// The keys and values of a few clips, a row each. The graphs read and write these buffers
/// directly. Their memory is reserved once, and taken from the system only as it is written.
class DecoderCache {
 public:
  DecoderCache(const DecoderShape& shape, DataType type, std::size_t rows);

  /// There is an entry for each layer's keys, and one for its values.
  [[nodiscard]] std::size_t entries() const { return audio_.size(); }
  /// `3.decoder.key`, as it follows `past_key_values.` or `present.`.
  static std::string name_of(std::size_t entry, bool audio);

  /// `[rows, heads, positions, head size]` of the audio, which stay as they are for a whole window.
  [[nodiscard]] Tensor audio(std::size_t entry, std::size_t first, std::size_t rows) const;
  /// The same of the text, laid out for `length` positions. There are two buffers: a graph that
  /// cannot append in place reads one `side` and writes the other, and one that can keeps to the
  /// other.
  [[nodiscard]] Tensor text(std::size_t entry, std::size_t first, std::size_t rows,
                            std::size_t length, bool side) const;
  /// `[rows, positions, vocabulary]`.
  [[nodiscard]] Tensor logits(DataType type, std::size_t rows, std::size_t positions) const;

  /// The tokens that each row holds, and the buffer that they are in.
  std::size_t length = 0;
  bool side = false;

 private:
  DecoderShape shape_;
  DataType type_;
  std::vector<Tensor> audio_;
  std::vector<Tensor> text_;
  Tensor logits_;
};

/// Copies the first positions of each head, between tensors that differ only in their length.
void copy_positions(const Tensor& from, const Tensor& to, std::size_t count);

}  // namespace ortune
