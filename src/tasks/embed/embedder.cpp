#include "ortune/embedder.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>

#include "models/bundle_format.h"
#include "tasks/text/pipeline.h"
#include "tasks/text/pooling.h"

namespace ortune {

namespace {

[[noreturn]] void reject_ids(std::string cause) {
  throw Error(ErrorCode::invalid_input, "these token ids are not the model's", std::move(cause),
              "pass the text itself");
}

void check_ids(const Tokenizer& tokenizer, std::span<const std::int32_t> ids, int max_tokens) {
  if (!tokenizer.layout().frames(ids)) {
    reject_ids("they lack its special tokens, so they are most likely another tokenizer's");
  }
  if (!std::ranges::all_of(ids, [&](std::int32_t id) { return tokenizer.has(id); })) {
    reject_ids("one of them is not in its vocabulary");
  }
  if (std::cmp_greater(ids.size(), max_tokens)) {
    reject_ids(fmt::format("there are {}, and a text takes at most {}", ids.size(), max_tokens));
  }
}

/// A lone low id shows nothing: byte-level tokenizers give those to punctuation.
bool has_telling_tokens(const Template& layout) {
  constexpr std::int32_t kByteIds = 256;
  return layout.special_tokens() > 1 ||
         std::ranges::any_of(layout.parts, [](const auto& part) { return part.id >= kByteIds; });
}

}  // namespace

struct Embedder::Impl : TextPipeline {
  using TextPipeline::TextPipeline;

  [[nodiscard]] Tokenize tokenizer_for(TextKind kind, const std::string& prompt) const {
    return {[this, kind, &prompt, skipped = spec().unpooled_tokens(prompt)](std::string_view text) {
              TextRow row = spec().row(text, prompt, kind);
              row.unpooled = skipped;
              return row;
            },
            kind};
  }
};

Embedder::Embedder(const Context& context, const Model& model, const EmbedOptions& options,
                   const SessionOptions& session)
    : kind_(options.kind) {
  const Model fixed = with_fixed_dimensions(model, session.ranges);
  // A model that cannot embed is turned away before any runtime is fetched.
  impl_ = std::make_shared<Impl>(context_for(context, model), fixed,
                                 TextSpec::for_vectors(fixed, options), options.force_batching,
                                 session);
  prompt_ = &impl_->spec().first_prompt;
}

Embedder Embedder::as(TextKind kind) const {
  Embedder other = *this;
  other.kind_ = kind;
  other.prompt_ = &impl_->spec().prompts.of(kind);
  return other;
}

Embedder Embedder::with_prompt(std::string_view name) const {
  Embedder other = *this;
  other.prompt_ = &impl_->spec().prompts.named(name);
  return other;
}

Tensor Embedder::embed(std::span<const std::string> texts, EmbedStats* stats) const {
  return impl_->collect(texts, impl_->tokenizer_for(kind_, prompt()), stats);
}

std::vector<float> Embedder::embed(std::string_view text) const {
  const std::string copy(text);
  const Tensor vector = embed({&copy, 1});
  return {vector.data<float>().begin(), vector.data<float>().end()};
}

EmbedStats Embedder::stream(const Source& source, const Sink& sink) const {
  const Context& context = impl_->context();
  std::optional<std::string> text;
  std::atomic<std::size_t> done = 0;
  EmbedStats stats = impl_->pump(
      [&] { return std::optional<std::string_view>(text = source()); },
      impl_->tokenizer_for(kind_, prompt()), sink,
      [&](std::size_t count) { context.report({.label = "embedding", .done = done += count}); });
  context.report({.label = "embedding", .done = stats.texts, .finished = true});
  return stats;
}

Tensor Embedder::embed_tokens(std::span<const std::vector<std::int32_t>> rows) const {
  const TextSpec& spec = impl_->spec();
  for (const auto& ids : rows) check_ids(spec.tokenizer, ids, max_tokens());
  // The pipeline asks for each text's row once, in order.
  auto next = rows.begin();
  const auto take = [&, skipped = spec.unpooled_tokens(prompt())](std::string_view /*text*/) {
    return TextRow{.ids = *next++, .unpooled = skipped};
  };
  return impl_->collect(std::vector<std::string>(rows.size()), {take, kind_}, nullptr);
}

void Embedder::check_tokens(std::span<const std::int32_t> ids) const {
  const Tokenizer& tokenizer = impl_->spec().tokenizer;
  if (!has_telling_tokens(tokenizer.layout())) {
    throw Error(ErrorCode::invalid_input, "this model takes no token ids",
                "it has no special tokens that would tell its own ids from another tokenizer's",
                "pass the text itself");
  }
  check_ids(tokenizer, ids, max_tokens());
}

std::vector<std::int32_t> Embedder::tokenize(std::string_view text, bool* truncated) const {
  require_utf8(text, "the text");
  TextRow row = impl_->spec().row(text, prompt(), kind_);
  if (row.truncated) impl_->spec().limits.allow_cut(kind_, "the text");
  if (truncated != nullptr) *truncated = row.truncated;
  return std::move(row.ids);
}

std::vector<float> Embedder::shorten(std::span<const float> vector, std::size_t count) const {
  if (count == 0 || count > vector.size()) {
    throw Error(ErrorCode::invalid_argument, fmt::format("cannot keep {} dimensions", count),
                fmt::format("the vector has {}", vector.size()), "keep from 1 to that many");
  }
  const std::span<const float> kept = vector.first(count);
  std::vector<float> part(kept.begin(), kept.end());
  if (normalizes() && count < vector.size()) normalize(part);
  return part;
}

std::size_t Embedder::dimensions() const noexcept { return impl_->encoder().dimensions(); }
Pooling Embedder::pooling() const noexcept { return impl_->spec().pooling; }
bool Embedder::normalizes() const noexcept { return impl_->encoder().normalizes(); }
int Embedder::max_tokens() const noexcept { return impl_->spec().limits.of(kind_); }
const std::string& Embedder::prompt() const noexcept { return *prompt_; }
const Configuration& Embedder::configuration() const noexcept { return impl_->configuration(); }

std::string Embedder::fingerprint() const {
  const bool shortens = impl_->encoder().shortens();
  const TextSpec& spec = impl_->spec();
  const bool scales = spec.normalize || (shortens && normalizes());
  return impl_->fingerprint({{spec.pools_prompt ? "prompt" : "unpooled_prompt", prompt()},
                             {"max_tokens", std::to_string(max_tokens())},
                             {"normalize", scales ? "true" : "false"},
                             {"dimensions", shortens ? std::to_string(dimensions()) : ""}});
}

}  // namespace ortune
