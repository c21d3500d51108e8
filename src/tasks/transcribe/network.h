#pragma once

#include <memory>
#include <span>

#include "engine/engine.h"
#include "tasks/transcribe/decoder_graph.h"

namespace ortune {

/// The modules of a Whisper model, loaded. Safe to call from several threads, each with its cache.
class Network {
 public:
  /// `spec` must outlive it.
  Network(const Context& context, const SpeechSpec& spec, const SessionOptions& session);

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

  [[nodiscard]] const Configuration& configuration() const { return configuration_; }
  [[nodiscard]] const std::vector<std::string>& decoder_providers() const {
    return decoder_providers_;
  }

 private:
  void load_decoders(const Context& context, const Runtime& runtime, const Settings& settings,
                     const std::vector<std::string>& providers, const SessionOptions& session);
  void load_decoders_apart(const Context& context, const SessionOptions& session);
  /// Where the steps keep a row's text.
  [[nodiscard]] Tensor text_row(const DecoderCache& cache, std::size_t entry,
                                std::size_t row) const;

  const SpeechSpec& spec_;
  const Model& stepper_;
  DataType features_type_;
  std::string hidden_name_;
  std::unique_ptr<DecoderGraph> first_graph_;
  std::unique_ptr<DecoderGraph> step_graph_;
  Configuration configuration_;
  std::vector<std::string> decoder_providers_;
  std::unique_ptr<Engine> encoder_;
  std::shared_ptr<Engine> first_;
  std::shared_ptr<Engine> step_;  ///< The same, for a merged decoder.
};

}  // namespace ortune
