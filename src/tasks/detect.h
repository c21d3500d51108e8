#pragma once

#include <optional>
#include <string>

#include "tasks/classify/image_spec.h"
#include "tasks/text/text_spec.h"
#include "tasks/transcribe/speech_spec.h"

namespace ortune {

/// At most one spec is set; none for a model that is run on tensors.
struct Detection {
  std::optional<TextSpec> text;
  std::optional<ImageSpec> image;
  std::optional<SpeechSpec> speech;
  std::string why_not_text;  ///< For a model with a tokenizer that fits no text task.
};

/// What a caller has given, which rules some tasks out.
struct TaskHints {
  /// From TuneOptions or ExplainOptions.
  template <class Options>
  static TaskHints of(const Options& options) {
    return {.task = options.task,
            .embed = options.embed,
            .classify = options.classify,
            .transcribe = options.transcribe,
            .texts = !options.texts.empty(),
            .tensors = !options.calls.empty(),
            .query = options.query.has_value(),
            .images = options.images != nullptr,
            .clips = options.clips != nullptr,
            .only_times = !judges_answers(options)};
  }

  /// Only tuning for lower precision does, which is its default when there are real inputs.
  template <class Options>
  static bool judges_answers(const Options& options) {
    if constexpr (requires { options.accuracy; }) {
      if (options.accuracy) return options.accuracy != Accuracy::exact;
      return !options.texts.empty() || options.images != nullptr || options.clips != nullptr;
    } else {
      return false;
    }
  }

  std::string task;  ///< Empty to go by the inputs and the model's files.
  EmbedOptions embed;
  ClassifyOptions classify;
  TranscribeOptions transcribe;
  bool texts = false;
  bool tensors = false;
  bool query = false;
  bool images = false;
  bool clips = false;
  bool only_times = false;  ///< Nobody uses the answers, so what nothing declares may be assumed.
};

/// Throws if the task that is named, or that the inputs call for, does not fit the model.
Detection detect_task(const Context& context, const Model& model, const TaskHints& hints);

}  // namespace ortune
