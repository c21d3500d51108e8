#include "tune/turns.h"

#include <algorithm>
#include <cmath>

namespace ortune {
namespace {

bool is_plain(const Tuning& tuning, const Settings& settings) {
  return settings == tuning.survey.baseline.settings;
}

/// The items or rows in one batch on each stream. Texts and clips are batched by their lengths.
double batch_on_each_stream(const Tuning& tuning, const Settings& settings) {
  const Survey& survey = tuning.survey;
  const Batching batching = survey.work.batching();
  const auto plain = static_cast<double>(survey.baseline_batch);
  if (tuning.options.goal == Goal::latency || is_plain(tuning, settings)) return plain;
  if (batching == Batching::tokens || batching == Batching::steps) return 1;
  if (survey.rows == 0) return plain * settings.streams;
  const double whole = batching == Batching::items ? kWholeBatch : plain;
  return settings.streams * (settings.batch > 0 ? settings.batch : whole);
}

double tokens_in_batch(const Survey& survey, const Settings& settings) {
  const double of_rows =
      survey.mean_size * (settings.batch > 0 ? settings.batch : static_cast<int>(kWholeBatch));
  if (settings.batch_tokens == 0) return of_rows;
  return settings.batch > 0 ? std::min<double>(settings.batch_tokens, of_rows)
                            : settings.batch_tokens;
}

}  // namespace

double least_work(const Tuning& tuning, const Settings& settings) {
  return batch_on_each_stream(tuning, settings) * tuning.survey.item_size();
}

double filling_work(const Tuning& tuning, const Settings& settings) {
  const Survey& survey = tuning.survey;
  const double batches = least_work(tuning, settings);
  if (tuning.options.goal == Goal::latency || is_plain(tuning, settings)) return batches;
  // With only one item each, a stream that ends early would leave its core idle for long.
  const double items = (settings.streams > 1 ? 2 * settings.streams : 1) * survey.item_size();
  switch (survey.work.batching()) {
    case Batching::tokens:
      return std::max(2 * settings.streams * tokens_in_batch(survey, settings), 2 * items);
    case Batching::steps:
      return std::max<double>(items, settings.streams * decoded_together(settings));
    case Batching::items: return 2 * std::max(batches, items);  // Preparing overlaps with running.
    case Batching::rows: break;
  }
  return std::max(batches, items);
}

double usual_work(const Tuning& tuning, const Settings& settings, double pace) {
  constexpr double kCheapSeconds = 0.5;
  const double least_seconds = std::clamp(tuning.budget.seconds() / 300, 0.02, 0.12);
  double filling = filling_work(tuning, settings);
  if (tuning.survey.work.batching() == Batching::steps) {
    // Half-empty batches mislead less than having no rounds at all.
    constexpr double kEnoughSeconds = 2;
    const double seconds = std::min(kEnoughSeconds, longest_turn(tuning));
    filling = std::min(filling, std::max(2.0 * settings.streams, seconds / pace));
  }
  const bool cheap = 2 * filling * pace < std::min(kCheapSeconds, longest_turn(tuning) / 8);
  return std::max(cheap ? 2 * filling : filling, least_seconds / pace);
}

double longest_turn(const Tuning& tuning) { return tuning.budget.seconds() / 20; }

Turn turn_for(const Tuning& tuning, const Settings& settings, double work, std::size_t first) {
  constexpr std::size_t kMostItems = 100'000;
  const Survey& survey = tuning.survey;
  const auto step = static_cast<std::size_t>(batch_on_each_stream(tuning, settings));
  const auto in_steps = [&](double count) {
    return step *
           static_cast<std::size_t>(std::max(1.0, std::round(count / static_cast<double>(step))));
  };
  Turn turn;
  std::size_t multiple = step;
  if (!survey.work.rows.empty()) {
    // The session spreads one call over the streams, unless it runs calls whole.
    const bool whole = settings.batch == 0;
    work = static_cast<double>(in_steps(work));
    turn.load.most_rows = whole ? survey.baseline_batch : static_cast<std::size_t>(work);
    multiple = whole ? settings.streams : 1;
  }
  std::size_t& items = turn.load.items;
  const auto size_at = [&](std::size_t i) {
    const double size = survey.sizes[(first + i) % survey.sizes.size()];
    return turn.load.most_rows > 0 ? std::min(size, static_cast<double>(turn.load.most_rows))
                                   : size;
  };
  while (items == 0 || items % multiple != 0 ||
         (turn.work + (size_at(items) * static_cast<double>(multiple) / 2) < work &&
          items < kMostItems)) {
    turn.work += size_at(items++);
  }
  return turn;
}

}  // namespace ortune
