#include "tasks/text/text_task.h"

#include <fmt/format.h>

#include <algorithm>
#include <random>
#include <utility>

#include "base/named.h"
#include "base/utf8.h"
#include "models/model_files.h"
#include "models/side_files.h"
#include "ortune/error.h"
#include "plan/ranges.h"

namespace ortune {
namespace {

constexpr const char* kIds = "input_ids";
constexpr const char* kMask = "attention_mask";

std::vector<Dimension> axes_of(const ValueInfo& input) {
  return input.shape.value_or(std::vector<Dimension>(2));
}

/// A call outside a profile fails, and would do so in the middle of a job.
void check_profile(const Ranges& known, const TextSpec& spec) {
  const auto least = known.min.find(kIds);
  if (least == known.min.end() || least->second.size() != 2) return;
  const Shape smallest{static_cast<std::int64_t>(std::max<std::size_t>(1, spec.graph.fixed_rows)),
                       static_cast<std::int64_t>(std::max({std::size_t{1}, spec.graph.fixed_length,
                                                           spec.tokenizer.special_tokens()}))};
  const std::int64_t longest = known.max.at(kIds)[1];
  if (std::ranges::equal(least->second, smallest, std::less_equal{}) &&
      longest >= spec.max_tokens) {
    return;
  }
  throw Error(
      ErrorCode::invalid_argument, "the shape profile does not cover every batch of texts",
      fmt::format(
          "it goes from {} to {}, and a batch can be one empty text, or have {} tokens a text",
          to_string(least->second), to_string(known.max.at(kIds)), spec.max_tokens),
      fmt::format("start its ranges at 1, and pass `--max-tokens {}` or raise the largest length",
                  longest));
}

/// Gives the batch and the length a range where they have none, if a provider compiles for ranges.
/// Without one, it would compile again for every new shape.
void add_text_ranges(const Model& model, const TextSpec& spec, const Settings& settings,
                     const Providers& providers, ShapeRanges& ranges) {
  if (std::ranges::none_of(providers,
                           [](const ProviderChoice& each) { return each.has(Role::min_shapes); })) {
    return;
  }
  const Ranges known = Ranges::resolve(model.info(), ranges);
  // The provider reserves memory for the most rows at the greatest length, which no batch has. So
  // the rows are as many as the token budget holds of a usual length, and no more.
  constexpr int kUsualLength = 128;
  const int rows =
      settings.batch > 0 ? settings.batch : std::max(64, settings.batch_tokens / kUsualLength);
  const std::array<DimensionRange, 2> usual{
      {{1, (rows + 1) / 2, rows}, {1, std::min(64, spec.max_tokens), spec.max_tokens}}};
  for (const ValueInfo& input : spec.graph.inputs) {
    const std::vector<Dimension> axes = axes_of(input);
    if (known.min.contains(input.name) || axes.size() != usual.size()) continue;
    for (std::size_t i = 0; i < axes.size(); ++i) {
      DimensionRange range =
          known.dims.contains(axes[i].name) ? known.dims.at(axes[i].name) : usual[i];
      if (const auto size = axes[i].size) range = {*size, *size, *size};
      ranges.min_shapes[input.name].push_back(range.min);
      ranges.opt_shapes[input.name].push_back(range.opt);
      ranges.max_shapes[input.name].push_back(range.max);
    }
  }
  check_profile(Ranges::resolve(model.info(), ranges), spec);
}

/// The most texts that a batch may have; 0 for any number.
int most_texts(const Model& model, const TextSpec& spec, const ShapeRanges& ranges) {
  if (spec.graph.fixed_rows > 0 || ranges.empty()) return static_cast<int>(spec.graph.fixed_rows);
  const Ranges known = Ranges::resolve(model.info(), ranges);
  const std::vector<Dimension> axes = axes_of(*find_named(model.info().inputs, kIds));
  std::int64_t rows =
      !axes.empty() && known.dims.contains(axes[0].name) ? known.dims.at(axes[0].name).max : 0;
  if (known.max.contains(kIds)) rows = known.max.at(kIds).at(0);
  return static_cast<int>(std::min<std::int64_t>(rows, 1 << 20));
}

Settings text_defaults(int threads, Goal goal) {
  // Streams of one thread never wait for each other, and at this many tokens a batch's
  // activations still fit a core's cache.
  constexpr int kTokensAThread = 256;
  if (goal == Goal::latency) return {.threads = threads, .batch_tokens = kTokensAThread * threads};
  return {.threads = threads, .streams = threads, .batch_tokens = kTokensAThread};
}

/// With a head that pools, if the mask tells which tokens to pool.
Model with_pooling(const Model& model, const TextSpec& spec) {
  const std::map<Pooling, Head::Kind> kinds{{Pooling::mean, Head::Kind::mean},
                                            {Pooling::max, Head::Kind::max},
                                            {Pooling::cls, Head::Kind::first},
                                            {Pooling::last, Head::Kind::last}};
  const auto kind = kinds.find(spec.pooling);
  if (kind == kinds.end() || !spec.pools_prompt || ModelAccess::head(model) ||
      find_named(spec.graph.inputs, kMask) == nullptr) {
    return model;
  }
  return ModelAccess::with_head(
      model, Head{.kind = kind->second, .output = spec.output(), .inputs = {kMask}});
}

Promises promises_of(const TextSpec& spec) {
  if (find_named(spec.graph.inputs, kMask) == nullptr) return {};
  if (spec.pools_prompt && (spec.pooling == Pooling::mean || spec.pooling == Pooling::max)) {
    return {kMask, spec.pooling, spec.output()};
  }
  return {.mask = kMask, .reads_padding = !spec.marks_of(TextKind::query).attends_filler};
}

/// What a model of pairs is tried with when no query is given: the first words of a text.
std::string query_like(std::string_view text) {
  constexpr std::size_t kUsualLength = 40;
  return encode_utf8(decode_utf8(text.substr(0, 4 * kUsualLength)).substr(0, kUsualLength));
}

}  // namespace

TextTask::TextTask(const TaskSpec& spec, Model model, TaskRequest request, TextSpec text,
                   const char* answer)
    : Task(spec, std::move(model), std::move(request)), text_(std::move(text)), answer_(answer) {
  // Texts that are only timed may be cut even if the model declares no limit.
  if (this->request().only_times) text_.limits.known = true;
}

GraphUse TextTask::use() const {
  constexpr std::size_t kSampleTexts = 8;
  return {.key = key_with(text_.key_options),
          .defaults = text_defaults,
          .sample = [this] { return feed(model(), generate(kSampleTexts)); },
          .promises = promises_of(text_),
          .for_device = [this](const Model& graph) { return with_pooling(graph, text_); },
          .adjust =
              [this](Settings& settings, ShapeRanges& ranges, const Providers& providers) {
                add_text_ranges(model(), text_, settings, providers, ranges);
                if (const int most = most_texts(model(), text_, ranges); most > 0) {
                  settings.batch = settings.batch == 0 ? most : std::min(settings.batch, most);
                }
              }};
}

/// Random words from the vocabulary: mostly a sentence long, and now and then a paragraph.
std::vector<Item> TextTask::generate(std::size_t count) const {
  std::vector<std::string> words = text_.tokenizer.vocabulary().plain_words();
  if (words.empty()) words = {"a"};
  std::mt19937 random;
  std::lognormal_distribution length(3.0, 0.6);  // A median of 20 words.
  std::vector<Item> items;
  while (items.size() < count) {
    Text made;
    for (int left = std::clamp(static_cast<int>(length(random)), 1, text_.max_tokens); left > 0;
         --left) {
      made.text += words[random() % words.size()] + ' ';
    }
    const Item item = std::move(made);
    items.push_back(std::move(for_trials(item, items.empty() ? item : items[0])[0]));
  }
  return items;
}

std::vector<Item> TextTask::for_trials(Item item, const Item& first) const {
  constexpr std::size_t kMostBytesAToken = 64;
  Text text = as<Text>(item);
  text.text = text.text.substr(0, text.text.find(' ', text_.max_tokens * kMostBytesAToken));
  if (spec().result == ResultKind::score && !text.query) {
    text.query = text_.call.query.value_or(query_like(as<Text>(first).text));
  }
  return {std::move(text)};
}

Tensors TextTask::feed(const Model& /*module*/, std::span<const Item> items) const {
  const std::size_t fixed = text_.graph.fixed_rows;
  std::vector<EncodedText> encoded;
  for (const Item& item : items.first(fixed > 0 ? std::min(items.size(), fixed) : items.size())) {
    const Text text = std::get<Text>(for_trials(item, items[0])[0]);
    encoded.push_back(text_.encode(text.text, text.query, text_.call));
  }
  std::vector<const EncodedText*> rows(encoded.size());
  std::ranges::transform(encoded, rows.begin(), [](const EncodedText& each) { return &each; });
  return text_.graph.feed(rows, text_.padding_id);
}

bool takes_text(const Model& model) { return ModelAccess::files(model).has("tokenizer.json"); }

std::size_t logits_per_text(const Model& model) {
  const ValueInfo* ids = find_named(model.info().inputs, "input_ids");
  const ValueInfo* logits = find_named(model.info().outputs, "logits");
  if (ids == nullptr || (ids->shape && ids->shape->size() != 2) || logits == nullptr ||
      !logits->shape || logits->shape->size() != 2) {
    return 0;
  }
  if (const auto count = logits->shape->back().size) return static_cast<std::size_t>(*count);
  return with_side_file(ModelAccess::files(model), "config.json",
                        [](const Json& config) { return member(config, "id2label").size(); });
}

}  // namespace ortune
