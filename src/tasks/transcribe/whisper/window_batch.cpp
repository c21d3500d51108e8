#include "tasks/transcribe/whisper/window_batch.h"

#include <algorithm>
#include <deque>

#include "base/stage_timer.h"

namespace ortune {
namespace {

class WindowBatch {
 public:
  WindowBatch(const Decoding& decoding, DecoderRows& decoder, std::span<AudioWindow* const> windows)
      : decoding_(decoding),
        spec_(decoding.spec),
        decoder_(decoder),
        windows_(windows),
        // Timestamps make a prompt one token shorter. The others' last is then fed as a step.
        short_prompts_(
            std::ranges::any_of(windows, [](auto* each) { return each->prompt.timestamps; })) {}

  void run() && {
    start();
    while (drop_finished()) step();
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

  /// `last` picks between the two positions that DecoderRows::start() gives.
  [[nodiscard]] std::span<float> logits_at(const Tensor& logits, std::size_t row, bool last) const {
    const std::size_t size = spec_.shape.vocabulary;
    return logits.mutable_data<float>().subspan(((2 * row) + (last ? 1 : 0)) * size, size);
  }

  [[nodiscard]] std::vector<DecoderRows::Opening> openings(bool with_earlier, Token guess) const {
    std::vector<DecoderRows::Opening> all;
    for (const AudioWindow* window : windows_) {
      const Prompt& own = window->prompt;
      all.push_back({spec_.tokens_of({with_earlier ? own.earlier : std::vector<Token>(),
                                      own.language.value_or(guess), own.task, short_prompts_}),
                     &window->audio});
    }
    return all;
  }

  /// The logits after the start token tell the language, whatever follows that token.
  Tensor read_prompts() {
    const std::size_t earlier = windows_[0]->prompt.earlier.size();
    const auto is_known = [](const AudioWindow* each) { return each->prompt.language.has_value(); };
    if (spec_.tokens.languages.empty() || std::ranges::all_of(windows_, is_known)) {
      return decoder_.start(openings(true, 0), earlier);
    }
    const Token guess = decoding_.likely_language;
    const auto tried = openings(false, guess);
    const Tensor logits = decoder_.start(tried, 0);
    for (std::size_t row = 0; row < windows_.size(); ++row) {
      AudioWindow& window = *windows_[row];
      if (is_known(&window)) continue;
      const Token found = window.forced_tokens > 0
                              ? guess
                              : likeliest_language(spec_.rules, logits_at(logits, row, false));
      window.prompt.language = found;
      decoding_.likely_language = found;
    }
    const auto right = openings(true, guess);
    return right == tried ? logits : decoder_.start(right, earlier);
  }

  void start() {
    const Tensor logits = read_prompts();
    for (std::size_t row = 0; row < windows_.size(); ++row) {
      AudioWindow& window = *windows_[row];
      Try& own = tries_.emplace_back(Try{&window,
                                         {spec_, logits_at(logits, row, false), window.prompt,
                                          window.seconds, decoding_.temperature}});
      rows_.push_back(&own);
      next_.push_back(short_prompts_ && !window.prompt.timestamps
                          ? spec_.tokens.no_timestamps
                          : choose(own, logits_at(logits, row, true)));
    }
  }

  [[nodiscard]] Token choose(Try& own, std::span<float> values) const {
    const StageTimer timer(decoding_.context, Step::postprocessing);
    const std::size_t forced = own.window->forced_tokens;
    const Logits logits(spec_, values);
    return forced > 0 ? own.hypothesis.force(logits, forced) : own.hypothesis.choose(logits);
  }

  void step() {
    const auto logits = decoder_.step(next_, std::ranges::all_of(rows_, [](const Try* each) {
                                        return each->hypothesis.takes_summary();
                                      }));
    for (std::size_t row = 0; row < rows_.size(); ++row) {
      next_[row] = choose(*rows_[row], logits[row]);
    }
  }

  /// Returns whether any row is left.
  bool drop_finished() {
    for (std::size_t row = rows_.size(); row-- > 0;) {
      if (!rows_[row]->hypothesis.finished()) continue;
      decoder_.drop(row);
      rows_[row] = rows_.back();
      next_[row] = next_.back();
      rows_.pop_back();
      next_.pop_back();
    }
    return !rows_.empty();
  }

  const Decoding& decoding_;
  const SpeechSpec& spec_;
  DecoderRows& decoder_;
  std::span<AudioWindow* const> windows_;
  bool short_prompts_;
  std::deque<Try> tries_;
  std::vector<Try*> rows_;  ///< Those that are not finished, as the decoder has them.
  std::vector<Token> next_;
};

}  // namespace

void decode_windows(const Decoding& decoding, DecoderRows& rows,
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
    WindowBatch(decoding, rows, {first, end}).run();
    first = end;
  }
}

}  // namespace ortune
