#include "pipeline/token_batches.h"

#include <algorithm>
#include <functional>
#include <numeric>

namespace ortune {
namespace {

/// A call streams all of the weights through the cache, which costs about as much as this many
/// tokens. More padding than that is worse than starting another batch.
constexpr std::size_t kCallOverheadTokens = 12;
constexpr std::size_t kSmallestShare = 4 * kCallOverheadTokens;

}  // namespace

std::vector<Batch> plan_batches(std::span<const std::size_t> lengths, const Settings& settings,
                                BatchHints hints) {
  std::vector<std::size_t> order(lengths.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](std::size_t i) { return lengths[i]; });

  const auto most_rows = static_cast<std::size_t>(settings.batch);
  const auto most_tokens = static_cast<std::size_t>(settings.batch_tokens);
  const auto streams = static_cast<std::size_t>(settings.streams);
  const std::size_t threads_a_stream =
      std::max<std::size_t>(1, static_cast<std::size_t>(settings.threads) / streams);
  // A budget far beyond the threads is one for an accelerator, where calls cost more.
  const std::size_t most_padding =
      hints.skips_padding ? most_tokens
                          : std::max(kCallOverheadTokens * threads_a_stream, most_tokens / 32);
  std::size_t remaining = std::accumulate(lengths.begin(), lengths.end(), std::size_t{0});

  std::vector<Batch> batches;
  std::size_t share = most_tokens;
  for (auto next = order.begin(); next != order.end();) {
    const std::size_t width = lengths[*next];
    if (streams > 1 && !hints.others_busy && most_tokens > 0 && batches.size() % streams == 0) {
      // The streams should end together, so the rest is cut into equal batches for each of them.
      const std::size_t waves =
          ((std::max<std::size_t>(remaining, 1) - 1) / (streams * most_tokens)) + 1;
      share = std::max(remaining / (streams * waves), kSmallestShare);
    }
    const std::size_t budget = std::min(most_tokens, share + (width / 2));
    Batch& batch = batches.emplace_back();
    std::size_t padding = 0;
    const auto fits = [&](std::size_t length) {
      if (most_rows > 0 && batch.size() == most_rows) return false;
      return most_tokens == 0 ||
             ((batch.size() + 1) * width <= budget && padding + width - length <= most_padding);
    };
    while (next != order.end() && (batch.empty() || fits(lengths[*next]))) {
      padding += width - lengths[*next];
      remaining -= lengths[*next];
      batch.push_back(*next++);
    }
  }
  return batches;
}

}  // namespace ortune
