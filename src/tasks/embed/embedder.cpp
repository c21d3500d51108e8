#include "ortune/embedder.h"

#include <utility>

#include "base/copy.h"
#include "plan/ranges.h"
#include "tasks/embed/loaded_embed.h"

namespace ortune {

struct Embedder::Impl : LoadedEmbed {
  using LoadedEmbed::LoadedEmbed;

  [[nodiscard]] TextCall text_call(const Embedder& front) const {
    TextCall with = text().call;
    with.kind = front.kind_;
    return ortune::with_prompt(text(), std::move(with), front.prompt());
  }

  [[nodiscard]] Tensor allocate(std::size_t rows) const {
    return {DataType::float32,
            {static_cast<std::int64_t>(rows), static_cast<std::int64_t>(width())}};
  }

  void write(TextRow& row, const Tensor& vectors, std::size_t index) const {
    copy_block(row.checked_output(),
               vectors.mutable_data<float>().subspan(index * width()).begin());
  }

  Tensor embed(const Embedder& front, std::size_t count,
               const std::function<Item(std::size_t)>& item, EmbedStats* stats) {
    const Tensor vectors = allocate(count);
    collect(
        call_with(text_call(front)), count, item,
        [&](std::size_t index, TextRow& row) { write(row, vectors, index); }, stats);
    return vectors;
  }
};

Embedder::Embedder(const Context& context, const Model& model, const EmbedOptions& options,
                   const SessionOptions& session)
    : kind_(options.kind) {
  const Model fixed = with_fixed_dimensions(model, session.ranges);
  const auto task =
      std::make_shared<EmbedTask>(fixed, TaskRequest(), EmbedSpec::of(fixed, options));
  impl_ = std::make_shared<Impl>(context, *task, LoadOptions{session});
  prompt_ = &impl_->text().call.prompt;
}

Embedder Embedder::as(TextKind kind) const {
  Embedder other = *this;
  other.kind_ = kind;
  other.prompt_ = &impl_->prompts().of(kind);
  return other;
}

Embedder Embedder::with_prompt(std::string_view name) const {
  Embedder other = *this;
  other.prompt_ = &impl_->prompts().named(name);
  return other;
}

Tensor Embedder::embed(std::span<const std::string> texts, EmbedStats* stats) const {
  return impl_->embed(*this, texts.size(), [&](std::size_t i) { return Text{texts[i]}; }, stats);
}

std::vector<float> Embedder::embed(std::string_view text) const {
  const std::string copy(text);
  const Tensor vector = embed({&copy, 1});
  return {vector.data<float>().begin(), vector.data<float>().end()};
}

Tensor Embedder::embed_tokens(std::span<const std::vector<std::int32_t>> rows) const {
  return impl_->embed(
      *this, rows.size(), [&](std::size_t i) { return TokenizedText{rows[i]}; }, nullptr);
}

EmbedStats Embedder::stream(const Source& source, const Sink& sink) const {
  constexpr std::size_t kPartRows = 256;
  Tensor part;
  const auto take = [&](std::size_t index, TextRow& row) {
    if (index % kPartRows == 0) part = impl_->allocate(kPartRows);
    impl_->write(row, part, index % kPartRows);
    if ((index + 1) % kPartRows == 0) sink(part);
  };
  EmbedStats stats =
      impl_->stream(impl_->call_with(impl_->text_call(*this)), source, take, "embedding");
  if (stats.texts % kPartRows > 0) sink(part.rows(0, stats.texts % kPartRows));
  return stats;
}

void Embedder::check_tokens(std::span<const std::int32_t> ids) const {
  impl_->check_untrusted(ids, {.kind = kind_});
}

std::vector<std::int32_t> Embedder::tokenize(std::string_view text, bool* truncated) const {
  EncodedText encoded = impl_->tokenize(text, std::nullopt, std::nullopt, impl_->text_call(*this));
  if (truncated != nullptr) *truncated = encoded.truncated;
  return std::move(encoded.ids);
}

std::vector<float> Embedder::shorten(std::span<const float> vector, std::size_t count) const {
  return impl_->shorten(vector, count);
}

std::size_t Embedder::dimensions() const noexcept { return impl_->width(); }
Pooling Embedder::pooling() const noexcept { return impl_->text().pooling; }
bool Embedder::normalizes() const noexcept { return impl_->encoder().normalizes(); }
int Embedder::max_tokens() const noexcept { return impl_->text().limits.of(kind_); }
const std::string& Embedder::prompt() const noexcept { return *prompt_; }
const Configuration& Embedder::configuration() const noexcept { return impl_->configuration(); }

std::string Embedder::fingerprint() const {
  return impl_->call_with(impl_->text_call(*this)).fingerprint();
}

}  // namespace ortune
