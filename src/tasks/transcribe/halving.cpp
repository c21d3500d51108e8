#include "tasks/transcribe/halving.h"

#include <algorithm>

#include "engine/engine.h"
#include "pipeline/memory_limit.h"

namespace ortune {
namespace {

class HalvingRecogniser final : public Recogniser {
 public:
  HalvingRecogniser(Context context, std::unique_ptr<Recogniser> model)
      : context_(std::move(context)), model_(std::move(model)) {}

  [[nodiscard]] const SpeechPlacement& placement() const override { return model_->placement(); }

  [[nodiscard]] std::vector<Heard> recognise(std::span<const Utterance> utterances) override {
    const std::size_t count = utterances.size();
    if (count < 2) return model_->recognise(utterances);
    try {
      if (!limit_.excludes(count)) return model_->recognise(utterances);
    } catch (const Error& error) {
      if (!is_out_of_memory(error)) throw;
      limit_.note_failure(context_, count);
    }
    std::vector<Heard> all = recognise(utterances.first(count / 2));
    std::ranges::move(recognise(utterances.subspan(count / 2)), std::back_inserter(all));
    return all;
  }

 private:
  Context context_;
  std::unique_ptr<Recogniser> model_;
  MemoryLimit limit_;
};

}  // namespace

std::unique_ptr<Recogniser> halving_when_full(Context context, std::unique_ptr<Recogniser> model) {
  return std::make_unique<HalvingRecogniser>(std::move(context), std::move(model));
}

}  // namespace ortune
