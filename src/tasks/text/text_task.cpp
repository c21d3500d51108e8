#include "tasks/text/text_task.h"

#include <algorithm>
#include <random>
#include <utility>

#include "base/named.h"
#include "base/utf8.h"
#include "models/side_files.h"
#include "tasks/text/text_ranges.h"

namespace ortune {
namespace {

Settings text_defaults(int threads, Goal goal) {
  // Streams of one thread never wait for each other, and at this many tokens a batch's
  // activations still fit a core's cache.
  constexpr int kTokensAThread = 256;
  if (goal == Goal::latency) return {.threads = threads, .batch_tokens = kTokensAThread * threads};
  return {.threads = threads, .streams = threads, .batch_tokens = kTokensAThread};
}

Promises promises_of(const TextSpec& spec) {
  constexpr const char* kMask = "attention_mask";
  if (find_named(spec.graph.inputs, kMask) == nullptr) return {};
  if (spec.pools_prompt && (spec.pooling == Pooling::mean || spec.pooling == Pooling::max)) {
    return {kMask, spec.pooling, spec.output()};
  }
  return {kMask};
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
  return {.key = {std::string(spec().name), text_.key_options},
          .defaults = text_defaults,
          .sample = [this] { return feed(model(), generate(kSampleTexts)); },
          .promises = promises_of(text_),
          .adjust =
              [this](Settings& settings, ShapeRanges& ranges, const Providers& providers) {
                add_text_ranges(model(), text_, providers, ranges);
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
  if (text_.graph.kind.pairs && !text.query) {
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
  return text_.graph.feed(rows, text_.tokenizer.padding_id());
}

bool takes_text(const Model& model) {
  return ModelAccess::files(model).read("tokenizer.json").has_value();
}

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
