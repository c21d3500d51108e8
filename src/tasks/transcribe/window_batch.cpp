#include "tasks/transcribe/window_batch.h"

#include <algorithm>
#include <numeric>

#include "base/stage_timer.h"

namespace ortune {
namespace {

class WindowBatch {
 public:
  WindowBatch(const Decoding& decoding, DecoderCache& cache, std::span<Recording* const> recordings)
      : decoding_(decoding),
        spec_(decoding.spec),
        cache_(cache),
        recordings_(recordings),
        // Timestamps make a prompt one token shorter. The others' last is then fed as a step.
        short_prompts_(std::ranges::any_of(recordings, &Recording::needs_timestamps)),
        hypotheses_(recordings.size()) {}

  std::vector<Hypothesis> run() && {
    // The longest tend to finish last, and the rows at the end can go without moving any other.
    std::vector<std::size_t> order(recordings_.size());
    std::iota(order.begin(), order.end(), std::size_t{0});
    std::ranges::stable_sort(order, std::greater{},
                             [&](std::size_t each) { return recordings_[each]->window_seconds(); });
    for (const std::size_t index : order) start(index);
    while (!rows_.empty()) step();

    std::vector<Hypothesis> results;
    results.reserve(hypotheses_.size());
    for (auto& each : hypotheses_) {
      if (each) results.push_back(std::move(*each));
    }
    return results;
  }

 private:
  [[nodiscard]] std::span<float> logits_at(const Tensor& logits, std::size_t position) const {
    return logits.mutable_data<float>().subspan(position * spec_.shape.vocabulary,
                                                spec_.shape.vocabulary);
  }

  /// The logits after the start token tell the language, whatever follows that token.
  Tensor read_prompt(Recording& recording) {
    const Tensor hidden = decoding_.network.encode(recording.features());
    const auto read = [&](Token language) {
      decoding_.context.throw_if_cancelled();
      return decoding_.network.start(cache_, rows_.size(), spec_.prompt(language, short_prompts_),
                                     hidden);
    };
    const Token tried = recording.language.value_or(decoding_.likely_language.load());
    Tensor logits = read(tried);
    if (recording.language || spec_.tokens.languages.empty()) return logits;
    const Token found =
        decoding_.forced_tokens > 0 ? tried : likeliest_language(spec_.rules, logits_at(logits, 0));
    recording.language = found;
    decoding_.likely_language = found;
    return found == tried ? logits : read(found);
  }

  void start(std::size_t index) {
    decoding_.context.throw_if_cancelled();
    Recording& recording = *recordings_[index];
    const Tensor logits = read_prompt(recording);
    const bool timestamps = recording.needs_timestamps();
    const bool owes_token = short_prompts_ && !timestamps;
    Hypothesis& hypothesis =
        hypotheses_[index].emplace(spec_, logits_at(logits, 0), recording.language.value_or(0),
                                   timestamps, recording.window_seconds());
    const auto next = owes_token ? spec_.tokens.no_timestamps
                                 : choose(hypothesis, logits_at(logits, cache_.length - 1));
    if (hypothesis.finished()) return;
    rows_.push_back(&hypothesis);
    next_.push_back(next);
  }

  [[nodiscard]] Token choose(Hypothesis& hypothesis, std::span<float> logits) const {
    const StageTimer timer(decoding_.context, Step::postprocessing);
    const std::size_t forced = decoding_.forced_tokens;
    return forced > 0 ? hypothesis.force(logits, forced) : hypothesis.choose(logits);
  }

  void step() {
    decoding_.context.throw_if_cancelled();
    const Tensor logits = decoding_.network.step(cache_, next_);
    for (std::size_t row = rows_.size(); row-- > 0;) {
      next_[row] = choose(*rows_[row], logits_at(logits, row));
      if (!rows_[row]->finished()) continue;
      if (row + 1 < rows_.size()) decoding_.network.move_row(cache_, rows_.size() - 1, row);
      rows_[row] = rows_.back();
      next_[row] = next_.back();
      rows_.pop_back();
      next_.pop_back();
    }
  }

  const Decoding& decoding_;
  const SpeechSpec& spec_;
  DecoderCache& cache_;
  std::span<Recording* const> recordings_;
  bool short_prompts_;
  std::vector<std::optional<Hypothesis>> hypotheses_;
  std::vector<Hypothesis*> rows_;  ///< Those that are not finished, as they lie in the cache.
  std::vector<Token> next_;
};

}  // namespace

std::vector<Hypothesis> decode_windows(const Decoding& decoding, DecoderCache& cache,
                                       std::span<Recording* const> recordings) {
  return WindowBatch(decoding, cache, recordings).run();
}

}  // namespace ortune
