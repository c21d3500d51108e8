#pragma once

#include <memory>
#include <span>

#include "tasks/transcribe/module_loading.h"
#include "tasks/transcribe/whisper/decoder_graph.h"

namespace ortune {

/// Valid inputs: the prompt for a first decoder, and a step in mid-sentence for the others.
Tensors decoder_sample(const SpeechSpec& spec, const Model& module);

/// The modules of a Whisper model, loaded. Safe to call from several threads, each with its cache.
class Network {
 public:
  /// `spec` must outlive it.
  Network(const Context& context, const SpeechSpec& spec, const SpeechModel& model,
          const TranscribeOptions& own, const SessionOptions& session);

  [[nodiscard]] Tensor encode(const Tensor& features) const;

  [[nodiscard]] DecoderCache make_cache(std::size_t rows) const;
  /// Fills a row. All rows take prompts of one length. Gives float32 `[1, prompt, vocabulary]`,
  /// which lasts until the next call.
  Tensor start(DecoderCache& cache, std::size_t row, std::span<const Token> prompt,
               const Tensor& hidden) const;
  /// Adds a token to each of the first rows. Gives float32 `[rows, 1, vocabulary]`, likewise.
  Tensor step(DecoderCache& cache, std::span<const Token> tokens) const;
  /// Closes the gap that a finished row leaves.
  void move_row(const DecoderCache& cache, std::size_t from, std::size_t to) const;

  [[nodiscard]] const SpeechPlacement& placement() const { return encoder_.placement; }

 private:
  void load_decoders(const RoleLoader& loader);
  /// Where the steps keep a row's text.
  [[nodiscard]] Tensor text_row(const DecoderCache& cache, std::size_t entry,
                                std::size_t row) const;

  const SpeechSpec& spec_;
  const Model& stepper_;
  DataType features_type_;
  std::string hidden_name_;
  std::unique_ptr<DecoderGraph> first_graph_;
  std::unique_ptr<DecoderGraph> step_graph_;
  LoadedEncoder encoder_;
  std::shared_ptr<Engine> first_;
  std::shared_ptr<Engine> step_;  ///< The same, for a merged decoder.
};

}  // namespace ortune
