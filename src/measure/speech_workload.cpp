#include "measure/speech_workload.h"

#include <algorithm>
#include <numeric>

#include "base/copy.h"
#include "tasks/transcribe/speech_pipeline.h"

namespace ortune {
namespace {

class SpeechWorkload final : public Workload {
 public:
  SpeechWorkload(const Context& context, SpeechSpec spec, const SessionOptions& options,
                 std::vector<Tensors> clips, std::size_t call_size, std::size_t forced_tokens)
      : pipeline_(context, std::move(spec), options),
        clips_(std::move(clips)),
        call_size_(call_size),
        forced_tokens_(forced_tokens) {}

  std::size_t run(Slice slice) override {
    std::vector<std::size_t> units(slice.count);
    std::iota(units.begin(), units.end(), slice.first);
    return answer(units).size();
  }

  std::vector<Tensors> answer(const std::vector<std::size_t>& units) override {
    std::vector<Tensors> answers;
    std::vector<std::vector<float>> call;
    for (const std::size_t& unit : units) {
      const auto samples = clips_[unit % clips_.size()][0].tensor.data<float>();
      call.emplace_back(samples.begin(), samples.end());
      if (call.size() != call_size_ && &unit != &units.back()) continue;
      for (const Heard& heard : pipeline_.hear(call, forced_tokens_)) {
        const Tensor logits(DataType::float32, {std::ssize(heard.logits)});
        copy_block(heard.logits, logits.mutable_data<float>().begin());
        answers.push_back({{"text", Tensor::from_strings({heard.result.transcript.text}, {})},
                           {"logits", logits}});
      }
      call.clear();
    }
    return answers;
  }

  [[nodiscard]] const Configuration& configuration() const override {
    return pipeline_.configuration();
  }

 private:
  SpeechPipeline pipeline_;
  std::vector<Tensors> clips_;
  std::size_t call_size_;
  std::size_t forced_tokens_;
};

}  // namespace

std::unique_ptr<Workload> speech_workload(const Context& context, SpeechSpec spec,
                                          const SessionOptions& options, std::vector<Tensors> clips,
                                          std::size_t call_size, std::size_t forced_tokens) {
  return std::make_unique<SpeechWorkload>(context, std::move(spec), options, std::move(clips),
                                          call_size, forced_tokens);
}

}  // namespace ortune
