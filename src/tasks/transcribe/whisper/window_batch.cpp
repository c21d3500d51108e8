#include "tasks/transcribe/whisper/window_batch.h"

#include <algorithm>
#include <deque>

#include "base/stage_timer.h"

namespace ortune {
namespace {

class WindowBatch {
 public:
  WindowBatch(const Decoding& decoding, DecoderCache& cache, std::span<AudioWindow* const> windows)
      : decoding_(decoding),
        spec_(decoding.spec),
        cache_(cache),
        windows_(windows),
        // Timestamps make a prompt one token shorter. The others' last is then fed as a step.
        short_prompts_(
            std::ranges::any_of(windows, [](auto* each) { return each->prompt.timestamps; })) {}

  void run() && {
    for (AudioWindow* window : windows_) start(*window);
    while (!rows_.empty()) step();
    for (Try& each : tries_) {
      std::optional<Hypothesis>& best = each.window->best;
      if (!best || each.hypothesis.merit() > best->merit()) best = std::move(each.hypothesis);
    }
  }

 private:
  struct Try {
    AudioWindow* window;
    Hypothesis hypothesis;
  };

  [[nodiscard]] std::span<float> logits_at(const Tensor& logits, std::size_t position) const {
    return logits.mutable_data<float>().subspan(position * spec_.shape.vocabulary,
                                                spec_.shape.vocabulary);
  }

  /// The logits after the start token tell the language, whatever follows that token.
  Tensor read_prompt(AudioWindow& window) {
    const auto read = [&](Token language, const std::vector<Token>& earlier) {
      decoding_.context.throw_if_cancelled();
      return decoding_.network.start(
          cache_, rows_.size(),
          spec_.tokens_of({earlier, language, window.prompt.task, short_prompts_}), window.hidden);
    };
    Prompt& prompt = window.prompt;
    if (prompt.language || spec_.tokens.languages.empty()) {
      return read(prompt.language.value_or(0), prompt.earlier);
    }
    const Token tried = decoding_.likely_language;
    const Tensor logits = read(tried, {});
    const Token found =
        window.forced_tokens > 0 ? tried : likeliest_language(spec_.rules, logits_at(logits, 0));
    prompt.language = found;
    decoding_.likely_language = found;
    return found == tried && prompt.earlier.empty() ? logits : read(found, prompt.earlier);
  }

  void start(AudioWindow& window) {
    const Tensor logits = read_prompt(window);
    const Prompt& prompt = window.prompt;
    Try& own = tries_.emplace_back(Try{&window,
                                       {spec_, logits_at(logits, prompt.earlier.size()), prompt,
                                        window.seconds, decoding_.temperature}});
    const auto next = short_prompts_ && !prompt.timestamps
                          ? spec_.tokens.no_timestamps
                          : choose(own, logits_at(logits, cache_.length - 1));
    if (own.hypothesis.finished()) return;
    rows_.push_back(&own);
    next_.push_back(next);
  }

  [[nodiscard]] Token choose(Try& own, std::span<float> logits) const {
    const StageTimer timer(decoding_.context, Step::postprocessing);
    const std::size_t forced = own.window->forced_tokens;
    return forced > 0 ? own.hypothesis.force(logits, forced) : own.hypothesis.choose(logits);
  }

  void step() {
    decoding_.context.throw_if_cancelled();
    const Tensor logits = decoding_.network.step(cache_, next_);
    for (std::size_t row = rows_.size(); row-- > 0;) {
      next_[row] = choose(*rows_[row], logits_at(logits, row));
      if (!rows_[row]->hypothesis.finished()) continue;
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
  std::span<AudioWindow* const> windows_;
  bool short_prompts_;
  std::deque<Try> tries_;
  std::vector<Try*> rows_;  ///< Those that are not finished, as they lie in the cache.
  std::vector<Token> next_;
};

}  // namespace

void decode_windows(const Decoding& decoding, DecoderCache& cache,
                    std::vector<AudioWindow*> windows) {
  const auto prompt_length = [](const AudioWindow* window) {
    return window->prompt.earlier.size();
  };
  // The longest tend to finish last, and the rows at the end can go without moving any other.
  std::ranges::stable_sort(windows, std::greater{}, [&](auto* window) {
    return std::pair(prompt_length(window), window->seconds);
  });
  for (auto first = windows.begin(); first != windows.end();) {
    const auto end = std::find_if(first, windows.end(), [&](auto* window) {
      return prompt_length(window) != prompt_length(*first);
    });
    WindowBatch(decoding, cache, {first, end}).run();
    first = end;
  }
}

}  // namespace ortune
