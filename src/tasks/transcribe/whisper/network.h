#pragma once

#include <memory>
#include <span>

#include "tasks/transcribe/module_loading.h"
#include "tasks/transcribe/whisper/decoder.h"

namespace ortune {

/// The modules of a Whisper model, loaded. Safe to call from several threads.
class Network {
 public:
  /// `spec` must outlive it.
  Network(const Context& context, const SpeechSpec& spec, const SpeechModel& model,
          const TranscribeOptions& own, const SessionOptions& session);

  /// The results stay on the device if the decoder can read them there, unless `to_host`.
  [[nodiscard]] std::vector<EncodedAudio> encode(const std::vector<Tensor>& features,
                                                 bool to_host) const;

  [[nodiscard]] const WhisperDecoder& decoder() const { return *decoder_; }
  [[nodiscard]] const SpeechPlacement& placement() const { return encoder_.placement; }

 private:
  DataType features_type_;
  std::string hidden_name_;
  LoadedEncoder encoder_;
  std::unique_ptr<WhisperDecoder> decoder_;
  bool encodes_together_ = false;
};

}  // namespace ortune
