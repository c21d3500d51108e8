#include "ortune/embedder.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>

#include "models/bundle_format.h"
#include "tasks/text/pipeline.h"

namespace ortune {

struct Embedder::Impl : TextPipeline {
  using TextPipeline::TextPipeline;

  [[nodiscard]] Tokenize tokenizer_for(TextKind kind) const {
    const std::string& prompt = spec().prompt_for(kind);
    return [this, &prompt, skipped = spec().unpooled_tokens(prompt)](std::string_view text) {
      TextRow row = prompt.empty() ? spec().row(text) : spec().row(prompt + std::string(text));
      row.unpooled = skipped;
      return row;
    };
  }
};

Embedder::Embedder(const Context& context, const Model& model, const EmbedOptions& options,
                   const SessionOptions& session) {
  const Model fixed = with_fixed_dimensions(model, session.ranges);
  // A model that cannot embed is turned away before any runtime is fetched.
  impl_ = std::make_shared<Impl>(context_for(context, model), fixed,
                                 TextSpec::for_vectors(context, fixed, options),
                                 options.force_batching, session);
}

Embedder Embedder::as(TextKind kind) const {
  Embedder other = *this;
  other.kind_ = kind;
  return other;
}

Tensor Embedder::embed(std::span<const std::string> texts, EmbedStats* stats) const {
  return impl_->collect(texts, impl_->tokenizer_for(kind_), stats);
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
  const EmbedStats stats = impl_->pump(
      [&] { return std::optional<std::string_view>(text = source()); }, impl_->tokenizer_for(kind_),
      sink,
      [&](std::size_t count) { context.report({.label = "embedding", .done = done += count}); });
  context.report({.label = "embedding", .done = stats.texts, .finished = true});
  return stats;
}

Tensor Embedder::embed_tokens(std::span<const std::vector<std::int32_t>> rows) const {
  const TextSpec& spec = impl_->spec();
  const auto is_known = [&](std::int32_t id) { return spec.tokenizer.has(id); };
  for (const auto& ids : rows) {
    if (!ids.empty() && std::cmp_less_equal(ids.size(), spec.max_tokens) &&
        std::ranges::all_of(ids, is_known)) {
      continue;
    }
    throw Error(ErrorCode::invalid_input, "these token ids are not the model's",
                fmt::format("a text takes 1 to {} ids of its own tokenizer", spec.max_tokens),
                "pass the text itself");
  }
  // The pipeline asks for each text's row once, in order.
  auto next = rows.begin();
  const auto take = [&, skipped = spec.unpooled_tokens(prompt())](std::string_view /*text*/) {
    return TextRow{.ids = *next++, .unpooled = skipped};
  };
  return impl_->collect(std::vector<std::string>(rows.size()), take, nullptr);
}

std::vector<std::int32_t> Embedder::tokenize(std::string_view text) const {
  require_utf8(text, "the text");
  return impl_->tokenizer_for(kind_)(text).ids;
}

std::size_t Embedder::dimensions() const noexcept { return impl_->dimensions(); }
Pooling Embedder::pooling() const noexcept { return impl_->spec().pooling; }
bool Embedder::normalizes() const noexcept { return impl_->spec().normalize; }
int Embedder::max_tokens() const noexcept { return impl_->spec().max_tokens; }
const std::string& Embedder::prompt() const noexcept { return impl_->spec().prompt_for(kind_); }
const Configuration& Embedder::configuration() const noexcept { return impl_->configuration(); }

std::string Embedder::fingerprint() const {
  const TextSpec& spec = impl_->spec();
  std::map<std::string, std::string> options;
  if (!prompt().empty()) options[spec.pools_prompt ? "prompt" : "unpooled_prompt"] = prompt();
  if (spec.kept_dimensions > 0) options["dimensions"] = std::to_string(spec.kept_dimensions);
  return impl_->fingerprint(std::move(options));
}

}  // namespace ortune
