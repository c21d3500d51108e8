#include "tasks/transcribe/voice_detector.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/named.h"
#include "base/strings.h"
#include "graph/graph.h"

namespace ortune {

VoiceDetector::Signature VoiceDetector::signature_of(const Model& model) {
  std::vector<std::string> inputs = names_of(model.info().inputs);
  std::erase(inputs, "sr");
  const std::vector<std::string> outputs = names_of(model.info().outputs);
  const std::vector<Signature> known{
      {"input", {"h", "c"}, {1, 1, 128}, {"speech_probs", "hn", "cn"}, 64, true},
      {"input", {"state"}, {2, 1, 128}, {"output", "stateN"}, 64},
      {"input", {"h", "c"}, {2, 1, 64}, {"output", "hn", "cn"}},
      {"x", {"h", "c"}, {2, 1, 64}, {"prob", "new_h", "new_c"}}};
  for (const Signature& each : known) {
    std::vector<std::string> wanted(each.states.begin(), each.states.end());
    wanted.emplace_back(each.input);
    if (std::ranges::is_permutation(inputs, wanted) &&
        std::ranges::is_permutation(outputs, each.outputs)) {
      return each;
    }
  }
  throw Error(ErrorCode::invalid_model, fmt::format("`{}` is not Silero VAD", model.name()),
              fmt::format("its inputs are {}", quoted_list(names_of(model.info().inputs))),
              "pass one of Silero's ONNX files to `--vad`, or leave the option out");
}

VoiceDetector::VoiceDetector(const Context& context, const Runtime& runtime, const Model& model)
    : signature_(signature_of(model)),
      takes_rate_(find_named(model.info().inputs, "sr") != nullptr),
      engine_(context, runtime, model, {.settings = {.threads = 1}, .providers = Providers(1)}) {}

void VoiceDetector::listen(std::span<const float> samples, State& state,
                           std::vector<float>& probabilities) const {
  if (state.recurrent.empty()) {
    for (const char* name : signature_.states) {
      state.recurrent.push_back({name, Tensor(DataType::float32, signature_.state_shape)});
    }
    state.context.resize(signature_.context);
  }
  while (!samples.empty()) {
    const std::size_t frames = signature_.takes_many ? samples.size() / kFrame : 1;
    const Tensor rows(DataType::float32, {static_cast<std::int64_t>(frames),
                                          static_cast<std::int64_t>(signature_.context + kFrame)});
    for (auto out = rows.mutable_data<float>().begin(); out != rows.mutable_data<float>().end();) {
      out = std::ranges::copy(state.context, out).out;
      out = std::ranges::copy(samples.first(kFrame), out).out;
      std::ranges::copy(samples.first(kFrame).last(signature_.context), state.context.begin());
      samples = samples.subspan(kFrame);
    }
    Tensors inputs = state.recurrent;
    inputs.push_back({signature_.input, rows});
    if (takes_rate_) inputs.push_back({"sr", scalar_of<std::int64_t>(kSampleRate)});
    const Tensors outputs = engine_.run(inputs, signature_.outputs);
    if (outputs[0].tensor.size() != frames) {
      throw Error(ErrorCode::invalid_model, "the voice detector does not work as Silero VAD does",
                  "it does not give one probability for each frame", "leave out `--vad`");
    }
    std::ranges::copy(outputs[0].tensor.data<float>(), std::back_inserter(probabilities));
    for (std::size_t i = 1; i < outputs.size(); ++i) {
      state.recurrent[i - 1].tensor = outputs[i].tensor;
    }
  }
}

}  // namespace ortune
