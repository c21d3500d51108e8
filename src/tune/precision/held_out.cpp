#include "tune/precision/held_out.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <set>

#include "base/channel.h"
#include "base/hash.h"
#include "base/named.h"
#include "measure/messages.h"
#include "pipeline/rows.h"

namespace ortune {
namespace {

constexpr std::size_t kMostItems = 4096;
constexpr std::size_t kUsualMostHeldOut = 1024;

/// In items.
struct SetSizes {
  std::size_t least_calibration;
  std::size_t most_calibration;
  std::size_t least_choosing;
  std::size_t most_choosing;
  std::size_t least_held_out;  ///< The worst of 75 is no better than 95% of all inputs.
};

SetSizes sizes_for(Batching batching) {
  if (batching == Batching::tokens) return {32, 256, 25, 1024, 75};
  return batching == Batching::steps ? SetSizes{1, 16, 4, 64, 8} : SetSizes{16, 64, 25, 512, 75};
}

/// Nothing if that is more than are ever taken.
std::optional<std::size_t> least_items(Batching batching, const Standard& standard) {
  const SetSizes sizes = sizes_for(batching);
  const std::size_t items =
      std::max(inputs_to_show(standard).value_or(kMostItems), sizes.least_held_out) +
      sizes.least_choosing;
  return items <= kMostItems ? std::optional(items) : std::nullopt;
}

/// How many times the least number of inputs is wanted. With no more than a bound needs, one
/// changed word or a few documents that change places would fail a candidate.
std::size_t room_for(const std::vector<Standard>& standards) {
  const auto is_tight = [](const Standard& each) {
    return each.gate.max_word_error || each.gate.min_spearman;
  };
  return std::ranges::any_of(standards, is_tight) ? 2 : 1;
}

/// The held-out items on which a candidate that loses no accuracy would pass nine times in ten, if
/// it turns 5% of the inputs from right to wrong or back. 0 without a limit on the accuracy loss.
std::size_t held_out_for_labels(const std::vector<Standard>& standards) {
  constexpr double kTurned = 0.05;
  constexpr double kDeviations = 1.75 + 1.28;  // For the risk of 4%, and for nine times in ten.
  const double limit = standards.empty() ? 0 : standards.back().gate.max_accuracy_loss.value_or(0);
  if (limit <= 0) return 0;
  const double items = (kTurned * std::pow(kDeviations / limit, 2)) + (2 / limit);
  return static_cast<std::size_t>(std::min<double>(items, kMostItems));
}

bool is_batched(const GraphInfo& graph, const std::string& input) {
  const ValueInfo* declared = find_named(graph.inputs, input);
  return declared != nullptr && has_batch_axis(*declared);
}

/// Puts single rows that can share a call into calls of up to `rows`.
std::vector<Item> regrouped(const GraphInfo& graph, std::span<const Item> items, std::size_t rows) {
  const auto fits = [&](const NamedTensor& a, const NamedTensor& b) {
    return a.name == b.name && (is_batched(graph, a.name) ? have_like_rows(a.tensor, b.tensor)
                                                          : are_equal(a.tensor, b.tensor));
  };
  std::vector<std::vector<Tensors>> groups;
  for (const Item& row : items) {
    const auto& item = std::get<Tensors>(row);
    const auto group = std::ranges::find_if(groups, [&](const std::vector<Tensors>& each) {
      return each.size() < rows && std::ranges::equal(each[0], item, fits);
    });
    (group == groups.end() ? groups.emplace_back() : *group).push_back(item);
  }
  std::vector<Item> calls;
  for (const std::vector<Tensors>& group : groups) {
    auto& call = std::get<Tensors>(calls.emplace_back(group[0]));
    for (std::size_t i = 0; i < call.size(); ++i) {
      if (!is_batched(graph, call[i].name)) continue;
      std::vector<Tensor> pieces(group.size());
      std::ranges::transform(group, pieces.begin(),
                             [i](const Tensors& item) { return item[i].tensor; });
      call[i].tensor = join_rows(pieces);
    }
  }
  return calls;
}

}  // namespace

std::string digest_of(const Item& item) {
  return Hasher().add(encode_message(items_message({&item, 1}))).hex();
}

std::vector<Item> distinct_items(const Task& task, const std::vector<Item>& real, bool by_row) {
  const GraphInfo& graph = task.model().info();
  const auto rows_in = [&](const Item& item) {
    return by_row ? batch_rows(graph, std::get<Tensors>(item)) : 0;
  };
  std::vector<std::pair<const Item*, std::size_t>> places;
  for (const Item& item : real) {
    const std::size_t count = std::max<std::size_t>(1, rows_in(item));
    for (std::size_t row = 0; row < count; ++row) places.emplace_back(&item, row);
  }
  std::ranges::shuffle(places, std::mt19937());

  std::set<std::string> seen;
  std::vector<Item> items;
  for (const auto& [whole, row] : places) {
    Item item =
        rows_in(*whole) > 0 ? Item(slice_inputs(graph, std::get<Tensors>(*whole), row, 1)) : *whole;
    if (seen.insert(digest_of(item)).second) items.push_back(std::move(item));
    if (items.size() == kMostItems) break;
  }
  if (task.spec().batching == Batching::tokens) {
    // Texts may differ only in case, in spacing, or past the length limit.
    std::erase_if(items, [&](const Item& item) {
      return !seen.insert(digest_of(task.feed(task.model(), {&item, 1}))).second;
    });
  }
  return items;
}

std::size_t items_for(Batching batching, const std::vector<Standard>& standards) {
  std::size_t items = sizes_for(batching).least_choosing;
  for (const Standard& each : standards) {
    items = std::max(items, least_items(batching, each).value_or(0));
  }
  return items;
}

std::size_t items_of_use(Batching batching, const std::vector<Standard>& standards) {
  const std::size_t room = room_for(standards);
  return std::min(
      std::max(held_out_for_labels(standards) * 8 / 7, room * items_for(batching, standards)),
      kMostItems);
}

std::string drop_unprovable(std::vector<Standard>& standards, const TaskSpec& task,
                            std::size_t items, bool by_row) {
  std::vector<std::string> sentences;
  std::erase_if(standards, [&](const Standard& standard) {
    const auto least = least_items(task.batching, standard);
    if (least && *least <= items) return false;
    const std::string sample =
        least ? fmt::format("With under {} real {}s (here {})", *least,
                            task.batching == Batching::steps ? task.noun : "input", items)
              : fmt::format("Even with {} inputs, the most that are taken", kMostItems);
    sentences.push_back(
        fmt::format("{}, the limits for a `{}` plan cannot be shown to hold at 95% confidence.",
                    sample, to_string(standard.level)));
    return true;
  });
  if (sentences.empty()) return {};
  if (items > 0) {
    sentences.emplace_back(task.batching == Batching::rows && !by_row
                               ? "A call counts as one, since its rows may depend on each other."
                               : "Copies count once.");
  }
  if (standards.empty()) sentences.emplace_back("Only exact candidates are tried.");
  return fmt::to_string(fmt::join(sentences, " "));
}

Split split_inputs(const Task& task, std::span<const Item> items, std::size_t call_rows,
                   const std::vector<Standard>& standards, std::size_t affordable) {
  const SetSizes sizes = sizes_for(task.spec().batching);
  const std::size_t all = items.size();
  const std::size_t needed = items_for(task.spec().batching, standards) - sizes.least_choosing;
  const std::size_t wanted = std::clamp(affordable, 2 * sizes.least_choosing, sizes.most_choosing);
  // If a limit on the accuracy loss is short of items, choosing makes do with fewer.
  const std::size_t for_labels = held_out_for_labels(standards);
  const std::size_t spare = std::max({all - std::min(all, for_labels), all / 8, std::size_t{64}});
  const std::size_t choosing =
      std::max(sizes.least_choosing, std::min({wanted, all / 4, all - needed, spare}));
  // Few candidates get as far as the held-out inputs, so there is time for more of those.
  // A bound on a share rests on a few misses, so it gains most from more.
  const bool bounds_share = std::ranges::any_of(standards, [](const Standard& each) {
    return each.gate.min_top1 || each.gate.min_same_boxes;
  });
  const std::size_t usual = (bounds_share ? 2 : 1) * std::min(2 * affordable, kUsualMostHeldOut);
  const std::size_t with_room = std::min(room_for(standards) * needed, 8 * affordable);
  const std::size_t held_out = std::min(
      all - choosing, std::max({needed, usual, with_room, std::min(6 * affordable, for_labels)}));
  const std::size_t calibrated = std::min(
      choosing, std::clamp(affordable / 2, sizes.least_calibration, sizes.most_calibration));

  const auto take = [&](std::size_t first, std::size_t count, std::size_t rows) {
    const auto some = items.subspan(first, count);
    return ItemSet{rows > 1 ? regrouped(task.model().info(), some, rows)
                            : std::vector(some.begin(), some.end()),
                   count};
  };
  const std::size_t rows = std::min(choosing / 4, call_rows);
  return {take(0, calibrated, 1).items, take(0, choosing, rows), take(choosing, held_out, rows),
          call_rows > 0};
}

}  // namespace ortune
