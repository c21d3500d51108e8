#include "ortune/embedder.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <utility>

#include "base/utf8.h"
#include "batch/streams.h"
#include "batch/token_batches.h"
#include "ortune/error.h"
#include "tasks/loading.h"
#include "tasks/text/encoder.h"
#include "tasks/text/task.h"

namespace ortune {
namespace {

// A window is sorted as a whole: large enough that batches need almost no padding, and small enough
// that two of them, with their vectors, take a few megabytes.
constexpr std::size_t kWindowTexts = 2048;
constexpr std::size_t kWindowTokens = std::size_t{1} << 18U;

/// Consecutive texts on their way to becoming vectors.
struct Window {
  std::vector<TokenIds> texts;
  bool last = false;
  std::vector<Batch> batches;
  Tensor vectors;
  std::optional<Streams::Job> job;  // Last, so that it ends before what it uses.
};

Loaded load_embedder(const Context& context, const Model& model, const EmbedSpec& spec,
                     const EmbedOptions& options, const SessionOptions& session) {
  return load(context, model, embed_task(spec), session,
              [&](Settings& settings, ShapeRanges& ranges, const Providers& providers) {
                if (options.force_batching && !session.overrides.batch) settings.batch = 0;
                add_text_ranges(model, spec, providers, ranges);
                if (const int most = most_rows(model, spec, ranges); most > 0) {
                  settings.batch = settings.batch == 0 ? most : std::min(settings.batch, most);
                }
              });
}

}  // namespace

struct Embedder::Impl {
  using NextText = std::function<std::optional<std::string_view>()>;

  Impl(const Context& context, const Model& model, const EmbedOptions& options,
       const SessionOptions& session)
      // A model that cannot embed is turned away before any runtime is fetched.
      : spec(EmbedSpec::resolve(context, model, options)),
        force_batching(options.force_batching),
        loaded(load_embedder(context, model, spec, options, session)),
        encoder(spec, engine),
        streams(configuration.settings.streams) {}

  [[nodiscard]] Encoding tokenize(std::string_view text, std::size_t index) const {
    if (const auto offset = find_invalid_utf8(text)) {
      throw Error(ErrorCode::invalid_input, fmt::format("text {} is not valid UTF-8", index + 1),
                  fmt::format("byte {} cannot be decoded", *offset + 1), "convert it to UTF-8");
    }
    return spec.tokenizer.encode(text, static_cast<std::size_t>(spec.max_tokens));
  }

  /// Found out when it first matters, so that a single query never pays for the check.
  bool may_batch() {
    if (force_batching || configuration.settings.batch == 1) return true;
    const std::scoped_lock lock(mutex);
    if (invariant) return *invariant;
    invariant = encoder.is_invariant();
    if (!*invariant) {
      engine.context().log(LogLevel::warning,
                           "this model's vector for a text changes with the other texts in its "
                           "batch, so texts run one at a time; `--force-batching` overrides that");
    }
    return *invariant;
  }

  std::unique_ptr<Window> read_window(const NextText& next, EmbedStats& stats) {
    auto window = std::make_unique<Window>();
    std::vector<std::size_t> lengths;
    const std::size_t tokens_before = stats.tokens;
    while (lengths.size() < kWindowTexts && stats.tokens - tokens_before < kWindowTokens) {
      const auto text = next();
      window->last = !text;
      if (!text) break;
      Encoding encoding = tokenize(*text, stats.texts++);
      stats.tokens += encoding.ids.size();
      stats.truncated += encoding.truncated ? 1 : 0;
      lengths.push_back(std::max(encoding.ids.size(), spec.graph.fixed_length));
      window->texts.push_back(std::move(encoding.ids));
    }
    Settings settings = configuration.settings;
    if (spec.graph.fixed_rows > 0) settings.batch_tokens = 0;  // Every batch costs the same.
    if (lengths.size() > 1 && !may_batch()) settings.batch = 1;
    window->batches = plan_batches(lengths, settings);
    window->vectors = encoder.allocate(lengths.size());
    return window;
  }

  /// Keeps two windows going: while the streams finish one, the next is read, tokenized and queued.
  EmbedStats pump(const NextText& next, const Sink& sink,
                  const std::function<void(std::size_t)>& on_batch = {}) {
    const auto work_on = [&](const Window& window) {
      return [&](std::size_t batch) {
        engine.context().throw_if_cancelled();
        encoder.encode(window.texts, window.batches[batch], window.vectors);
        if (on_batch) on_batch(window.batches[batch].size());
      };
    };
    EmbedStats stats;
    auto current = read_window(next, stats);
    if (current->last) {
      streams.run(current->batches.size(), work_on(*current));
    } else {
      current->job.emplace(streams, current->batches.size(), work_on(*current));
    }
    while (current) {
      auto following = current->last ? nullptr : read_window(next, stats);
      if (following) {
        following->job.emplace(streams, following->batches.size(), work_on(*following));
      }
      if (current->job) current->job->wait();
      if (!current->texts.empty()) sink(current->vectors);
      current = std::move(following);
    }
    return stats;
  }

  EmbedSpec spec;
  bool force_batching;
  Loaded loaded;
  const Configuration& configuration = loaded.configuration;
  const Engine& engine = *loaded.engine;
  Encoder encoder;
  Streams streams;
  std::mutex mutex;
  std::optional<bool> invariant;
};

Embedder::Embedder(const Context& context, const Model& model, const EmbedOptions& options,
                   const SessionOptions& session)
    : impl_(std::make_shared<Impl>(context, with_fixed_dimensions(model, session.ranges), options,
                                   session)) {}

Tensor Embedder::embed(std::span<const std::string> texts, EmbedStats* stats) const {
  Tensor result = impl_->encoder.allocate(texts.size());
  auto text = texts.begin();
  auto end_of_result = result.mutable_bytes().begin();
  const EmbedStats counted = impl_->pump(
      [&] { return text == texts.end() ? std::nullopt : std::optional<std::string_view>(*text++); },
      [&](const Tensor& part) {
        end_of_result = std::ranges::copy(part.bytes(), end_of_result).out;
      });
  if (stats != nullptr) *stats = counted;
  return result;
}

std::vector<float> Embedder::embed(std::string_view text) const {
  const std::string copy(text);
  const Tensor vector = embed({&copy, 1});
  return {vector.data<float>().begin(), vector.data<float>().end()};
}

EmbedStats Embedder::stream(const Source& source, const Sink& sink) const {
  const Context& context = impl_->engine.context();
  std::optional<std::string> text;
  std::atomic<std::size_t> done = 0;
  const EmbedStats stats = impl_->pump(
      [&] { return std::optional<std::string_view>(text = source()); }, sink,
      [&](std::size_t count) { context.report({.label = "embedding", .done = done += count}); });
  context.report({.label = "embedding", .done = stats.texts, .finished = true});
  return stats;
}

std::vector<std::int32_t> Embedder::tokenize(std::string_view text) const {
  return impl_->tokenize(text, 0).ids;
}

std::size_t Embedder::dimensions() const noexcept { return impl_->encoder.dimensions(); }
Pooling Embedder::pooling() const noexcept { return impl_->spec.pooling; }
bool Embedder::normalizes() const noexcept { return impl_->spec.normalize; }
int Embedder::max_tokens() const noexcept { return impl_->spec.max_tokens; }
const Configuration& Embedder::configuration() const noexcept { return impl_->configuration; }

std::string Embedder::fingerprint() const {
  TaskKey key = impl_->spec.key();
  if (impl_->force_batching) key.options["force_batching"] = "true";
  return fingerprint_of(impl_->engine.model(), key, impl_->configuration);
}

}  // namespace ortune
