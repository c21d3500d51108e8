#pragma once

// What tasks take.

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "ortune/media_source.h"
#include "ortune/tensor.h"
#include "ortune/transcriber.h"

namespace ortune {

enum class InputKind { text, picture, audio, tensors };

struct Text {
  std::string text;
  std::optional<std::string> query;  ///< The first of a pair. Unset: the call's option `query`.
  std::optional<std::size_t> true_class;  ///< For the gate. Child processes are not sent it.
  bool keeps_end =
      false;  ///< If it is too long, it loses its start. They are not sent this either.
};

/// A text that the caller has tokenized, prompt and special tokens included.
struct TokenizedText {
  std::vector<std::int32_t> ids;
  /// They come from a client, so they are refused unless they are plainly this model's, and if the
  /// call has a prompt.
  bool untrusted = false;
};

struct Picture {
  Tensor pixels;         ///< uint8 `[height, width, 3]`.
  bool resized = false;  ///< Task::compact() has resized and cropped it for the model.
  std::optional<std::size_t> true_class;  ///< As in Text.
};

struct Clip {
  Tensor samples;          ///< float32 `[samples]`, at 16 kHz.
  bool generated = false;  ///< It holds no words, so a decoder is fed preset tokens.
};

/// Audio of any length, which is read while it is transcribed.
struct AudioStream {
  std::function<AudioSource()> open;  ///< Called once, on a stream's thread.
  /// Takes each segment as soon as it is known. The result then has no text or segments.
  std::function<void(const Segment&)> on_segment;
};

/// One input of a task. Tensors are the inputs of one call of the graph.
using Item = std::variant<Text, TokenizedText, Picture, Clip, AudioStream, Tensors>;

/// Gives the next item, or nothing at the end.
using ItemSource = std::function<std::optional<Item>()>;

/// The inputs that a user gives `tune`, `bench` or `explain`. With none, some are generated.
struct RealInputs {
  /// The kinds that there are any of.
  [[nodiscard]] ORTUNE_API std::vector<InputKind> kinds() const;
  /// All of them, kind by kind. It refers to this object, and uses up `images` and `clips`.
  /// `true_classes` is empty, or has the class of each of `true_labels`, and must outlive the
  /// source. That throws Error (`invalid_input`) once it finds that they are not one for each
  /// input.
  [[nodiscard]] ItemSource items(std::span<const std::size_t> true_classes = {}) const;

  std::vector<std::string> texts;
  std::vector<Tensors> calls;
  MediaSource images;
  MediaSource clips;
  std::vector<std::string> true_labels;  ///< As in TuneOptions.
  /// How many pictures `images` has passed over so far. Their labels are passed over too.
  std::shared_ptr<const std::size_t> unreadable;
};

/// The memory that an item's content takes.
std::size_t size_of(const Item& item);

std::optional<std::size_t> true_class_of(const Item& item);

}  // namespace ortune
