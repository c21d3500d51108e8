#include "tasks/transcribe/whisper/whisper.h"

#include <fmt/ranges.h>

#include "base/named.h"
#include "tasks/floats.h"
#include "tasks/transcribe/samples.h"
#include "tasks/transcribe/whisper/decoder_graph.h"
#include "tasks/transcribe/whisper/recogniser.h"

namespace ortune {
namespace {

class Whisper final : public SpeechModel {
 public:
  Whisper(const SpeechModules& graphs, const TranscribeOptions& given)
      : SpeechModel(graphs, given), spec_(SpeechSpec::read(graphs, given)) {}

  [[nodiscard]] std::size_t longest() const override { return spec_.mel.samples(); }
  [[nodiscard]] bool takes_windows() const override { return true; }
  [[nodiscard]] std::vector<std::string> languages() const override {
    return spec_.tokens.language_codes();
  }

  [[nodiscard]] std::string language_of(const TranscribeOptions& asked) const override {
    const auto token = spec_.language_named(asked);
    if (token) return spec_.tokens.languages.at(*token);
    return spec_.tokens.languages.empty() ? "en" : "";
  }

  [[nodiscard]] std::map<std::string, std::string> rules_for(
      const TranscribeOptions& asked) const override {
    if (asked.words && !modules.times_words()) {
      throw Error(ErrorCode::unsupported,
                  fmt::format("`{}` cannot time words", modules.encoder.name()),
                  "its decoder's attention is fused, which hides the weights that tell the times",
                  "export it with `ortune convert MODEL -o DIR`");
    }
    const Prompt prompt = spec_.prompt_for(asked, asked.timestamps);
    return {{"prompt", fmt::to_string(fmt::join(spec_.tokens_of(prompt), " "))},
            {"rules", spec_.rules.describe()},
            {"retries", asked.greedy ? "" : "on"}};
  }

  [[nodiscard]] Tensors feed(const Model& module, std::span<const float> samples) const override {
    if (find_named(module.info().inputs, "input_ids") != nullptr) {
      return decoder_sample(spec_, module);
    }
    const ValueInfo& input = require_floats(module, module.info().inputs, "input_features");
    return {{input.name, converted(spec_.mel.features_of(samples), input.type)}};
  }

  [[nodiscard]] std::unique_ptr<Recogniser> load(const Context& context,
                                                 const TranscribeOptions& own,
                                                 const SessionOptions& session) const override {
    return std::make_unique<WhisperRecogniser>(context, spec_, *this, own, session);
  }

 private:
  SpeechSpec spec_;
};

}  // namespace

std::shared_ptr<const SpeechModel> read_whisper(const SpeechModules& modules,
                                                const TranscribeOptions& options) {
  return std::make_shared<Whisper>(modules, options);
}

}  // namespace ortune
