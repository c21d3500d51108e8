#include "tasks/transcribe/halving.h"

#include <algorithm>
#include <atomic>

#include "pipeline/buckets.h"

namespace ortune {
namespace {

class HalvingRecogniser final : public Recogniser {
 public:
  HalvingRecogniser(Context context, std::unique_ptr<Recogniser> model)
      : context_(std::move(context)), model_(std::move(model)) {}

  [[nodiscard]] const SpeechPlacement& placement() const override { return model_->placement(); }

  [[nodiscard]] std::vector<Heard> recognise(std::span<const Utterance> utterances) override {
    std::vector<Heard> all;
    while (all.size() < utterances.size()) {
      const std::size_t count = std::min(most_.load(), utterances.size() - all.size());
      try {
        std::ranges::move(model_->recognise(utterances.subspan(all.size(), count)),
                          std::back_inserter(all));
      } catch (const Error& error) {
        if (count == 1 || !is_out_of_memory(error)) throw;
        if (most_.exchange(count / 2) == SIZE_MAX) warn_of_halving(context_);
      }
    }
    return all;
  }

 private:
  Context context_;
  std::unique_ptr<Recogniser> model_;
  std::atomic<std::size_t> most_ = SIZE_MAX;
};

}  // namespace

std::unique_ptr<Recogniser> halving_when_full(Context context, std::unique_ptr<Recogniser> model) {
  return std::make_unique<HalvingRecogniser>(std::move(context), std::move(model));
}

}  // namespace ortune
