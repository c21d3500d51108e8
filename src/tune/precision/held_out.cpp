#include "tune/precision/held_out.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <set>

#include "base/hash.h"
#include "base/named.h"
#include "base/strings.h"
#include "pipeline/rows.h"
#include "tasks/names.h"

namespace ortune {
namespace {

constexpr std::size_t kMostItems = 4096;
constexpr std::size_t kUsualMostHeldOut = 1024;

/// In items.
struct Sizes {
  std::size_t least_calibration;
  std::size_t most_calibration;
  std::size_t least_choosing;
  std::size_t most_choosing;
  std::size_t least_held_out;  ///< The worst of 75 is no better than 95% of all inputs.
};

Sizes sizes_for(std::string_view task) {
  if (task == kEmbedTask || task == kRerankTask) return {32, 256, 25, 1024, 75};
  return task == kTranscribeTask ? Sizes{1, 4, 4, 64, 8} : Sizes{16, 64, 25, 512, 75};
}

/// Nothing if that is more than are ever taken.
std::optional<std::size_t> least_items(std::string_view task, const Standard& standard) {
  const Sizes sizes = sizes_for(task);
  const std::size_t items =
      std::max(inputs_to_show(standard).value_or(kMostItems), sizes.least_held_out) +
      sizes.least_choosing;
  return items <= kMostItems ? std::optional(items) : std::nullopt;
}

std::string content_of(const Tensors& call) {
  Hasher hasher;
  for (const auto& [name, tensor] : call) {
    hasher.add(name).add(to_string(tensor.shape()));
    if (tensor.type() == DataType::string) {
      for (const std::string& text : tensor.strings()) hasher.add(text);
    } else {
      hasher.add(text_of(tensor.bytes()));
    }
  }
  return hasher.hex();
}

std::vector<std::string> distinct_texts(const Context& context, Job& real) {
  std::ranges::sort(real.texts);
  real.texts.erase(std::ranges::unique(real.texts).begin(), real.texts.end());
  std::ranges::shuffle(real.texts, std::mt19937());
  real.texts.resize(std::min(real.texts.size(), kMostItems));
  // Texts may differ only in case, in spacing, or past the length limit.
  const std::vector<Tensors> feeds = feeds_of(quieter(context), real);
  std::set<std::string> seen;
  std::vector<std::string> texts;
  for (std::size_t i = 0; i < feeds.size(); ++i) {
    if (seen.insert(content_of(feeds[i])).second) texts.push_back(real.texts[i]);
  }
  return texts;
}

std::vector<Tensors> distinct_calls(const Job& real) {
  const GraphInfo& graph = real.model.info();
  const bool cut = real.independent_rows || real.task == kClassifyTask;
  const auto rows_in = [&](const Tensors& call) { return cut ? batch_rows(graph, call) : 0; };
  std::vector<std::pair<const Tensors*, std::size_t>> places;
  for (const Tensors& call : real.calls) {
    const std::size_t count = std::max<std::size_t>(1, rows_in(call));
    for (std::size_t row = 0; row < count; ++row) places.emplace_back(&call, row);
  }
  std::ranges::shuffle(places, std::mt19937());
  std::set<std::string> seen;
  std::vector<Tensors> items;
  for (const auto& [call, row] : places) {
    Tensors item = rows_in(*call) > 0 ? slice_inputs(graph, *call, row, 1) : *call;
    if (seen.insert(content_of(item)).second) items.push_back(std::move(item));
    if (items.size() == kMostItems) break;
  }
  return items;
}

bool is_batched(const GraphInfo& graph, const std::string& input) {
  const ValueInfo* declared = find_named(graph.inputs, input);
  return declared != nullptr && has_batch_axis(*declared);
}

/// Puts single rows that can share a call into calls of up to `rows`.
std::vector<Tensors> regrouped(const GraphInfo& graph, const std::vector<Tensors>& items,
                               std::size_t rows) {
  const auto fits = [&](const NamedTensor& a, const NamedTensor& b) {
    return a.name == b.name && (is_batched(graph, a.name) ? have_like_rows(a.tensor, b.tensor)
                                                          : are_equal(a.tensor, b.tensor));
  };
  std::vector<std::vector<Tensors>> groups;
  for (const Tensors& item : items) {
    const auto group = std::ranges::find_if(groups, [&](const std::vector<Tensors>& each) {
      return each.size() < rows && std::ranges::equal(each[0], item, fits);
    });
    (group == groups.end() ? groups.emplace_back() : *group).push_back(item);
  }
  std::vector<Tensors> calls;
  for (const std::vector<Tensors>& group : groups) {
    Tensors& call = calls.emplace_back(group[0]);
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

Job take(Job items, std::size_t first, std::size_t count, std::size_t rows) {
  const auto keep = [&](auto& units) {
    if (units.empty()) return;
    units.resize(first + count);
    units.erase(units.begin(), units.begin() + static_cast<std::ptrdiff_t>(first));
  };
  keep(items.texts);
  keep(items.calls);
  if (rows > 1) items.calls = regrouped(items.model.info(), items.calls, rows);
  items.checked.resize(items.units());
  std::iota(items.checked.begin(), items.checked.end(), 0);
  return items;
}

}  // namespace

std::size_t items_in(const Job& job) {
  if (!job.independent_rows) return job.units();
  std::size_t rows = 0;
  for (const Tensors& call : job.calls) rows += batch_rows(job.model.info(), call);
  return rows;
}

Job distinct_items(const Context& context, Job real, const Job& surveyed) {
  real.independent_rows = real.by_row = surveyed.independent_rows;
  real.target = surveyed.target;
  if (real.is_text()) {
    real.texts = distinct_texts(context, real);
  } else {
    real.calls = distinct_calls(real);
  }
  return real;
}

std::size_t items_for(std::string_view task, const std::vector<Standard>& standards) {
  std::size_t items = sizes_for(task).least_choosing;
  for (const Standard& each : standards) {
    items = std::max(items, least_items(task, each).value_or(0));
  }
  return items;
}

std::size_t held_out_for(std::string_view task, const std::vector<Standard>& standards) {
  return items_for(task, standards) - sizes_for(task).least_choosing;
}

std::string drop_unprovable(std::vector<Standard>& standards, const Job& items) {
  std::vector<std::string> sentences;
  std::erase_if(standards, [&](const Standard& standard) {
    const auto least = least_items(items.task, standard);
    if (least && *least <= items.units()) return false;
    const std::string sample =
        least ? fmt::format("With under {} real {} (here {})", *least,
                            items.task == kTranscribeTask ? "clips" : "inputs", items.units())
              : fmt::format("Even with {} inputs, the most that are taken", kMostItems);
    sentences.push_back(
        fmt::format("{}, the limits for a `{}` plan cannot be shown to hold at 95% confidence.",
                    sample, to_string(standard.level)));
    return true;
  });
  if (sentences.empty()) return {};
  if (items.units() > 0) {
    sentences.emplace_back(items.task == kTensorsTask && !items.independent_rows
                               ? "A call counts as one, since its rows may depend on each other."
                               : "Copies count once.");
  }
  if (standards.empty()) sentences.emplace_back("Only exact candidates are tried.");
  return fmt::to_string(fmt::join(sentences, " "));
}

Split split_inputs(const Job& items, const Job& surveyed, const std::vector<Standard>& standards,
                   std::size_t affordable) {
  const Sizes sizes = sizes_for(items.task);
  const std::size_t all = items.units();
  const std::size_t needed = held_out_for(items.task, standards);
  const std::size_t wanted = std::clamp(affordable, 2 * sizes.least_choosing, sizes.most_choosing);
  const std::size_t choosing =
      std::max(sizes.least_choosing, std::min({wanted, all / 4, all - needed}));
  // Few candidates get as far as the held-out inputs, so there is time for more of those.
  const std::size_t held_out =
      std::min(all - choosing, std::max(needed, std::min(2 * affordable, kUsualMostHeldOut)));
  const std::size_t calibrated = std::min(
      choosing, std::clamp(affordable / 2, sizes.least_calibration, sizes.most_calibration));

  const std::size_t rows =
      items.independent_rows
          ? std::min(choosing / 4, batch_rows(items.model.info(), surveyed.calls[0]))
          : 1;
  return {take(items, 0, calibrated, 1), take(items, 0, choosing, rows),
          take(items, choosing, held_out, rows)};
}

}  // namespace ortune
