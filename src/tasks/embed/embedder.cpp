#include "ortune/embedder.h"

#include <utility>

#include "base/copy.h"
#include "tasks/embed/loaded_embed.h"
#include "tasks/embed/options.h"
#include "tasks/list.h"

namespace ortune {
namespace {

TextCall call_for(const LoadedEmbed& loaded, TextKind kind, const std::string& prompt) {
  return with_prompt(loaded.text(), {.kind = kind, .truncate = loaded.text().call.truncate},
                     prompt);
}

Tensor vectors_for(const LoadedEmbed& loaded, std::size_t rows) {
  return {DataType::float32,
          {static_cast<std::int64_t>(rows), static_cast<std::int64_t>(loaded.width())}};
}

void write_row(const Result& result, const Tensor& vectors, std::size_t row) {
  const auto& vector = std::get<Embedding>(result);
  copy_block(vector, vectors.mutable_data<float>().subspan(row * vector.size()).begin());
}

Tensor embed_items(LoadedEmbed& loaded, const TextCall& with, std::size_t count,
                   const std::function<Item(std::size_t)>& item, EmbedStats* stats) {
  const Tensor vectors = vectors_for(loaded, count);
  loaded.collect(
      loaded.call_with(with), count, item,
      [&](std::size_t index, const Result& result) { write_row(result, vectors, index); }, stats);
  return vectors;
}

}  // namespace

Embedder::Embedder(const Context& context, const Model& model, const EmbedOptions& options,
                   const SessionOptions& session)
    : impl_(load_as<LoadedEmbed>(embed_task(), context, model, options, session)),
      kind_(options.kind),
      prompt_(&impl_->text().call.prompt) {}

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
  return embed_items(
      *impl_, call_for(*impl_, kind_, prompt()), texts.size(),
      [&](std::size_t i) { return Text{texts[i]}; }, stats);
}

std::vector<float> Embedder::embed(std::string_view text) const {
  const std::string copy(text);
  const Tensor vector = embed({&copy, 1});
  return {vector.data<float>().begin(), vector.data<float>().end()};
}

Tensor Embedder::embed_tokens(std::span<const std::vector<std::int32_t>> rows) const {
  return embed_items(
      *impl_, call_for(*impl_, kind_, prompt()), rows.size(),
      [&](std::size_t i) { return TokenizedText{rows[i]}; }, nullptr);
}

EmbedStats Embedder::stream(const Source& source, const Sink& sink) const {
  constexpr std::size_t kPartRows = 256;
  Tensor part;
  const auto take = [&](std::size_t index, const Result& result) {
    if (index % kPartRows == 0) part = vectors_for(*impl_, kPartRows);
    write_row(result, part, index % kPartRows);
    if ((index + 1) % kPartRows == 0) sink(part);
  };
  EmbedStats stats =
      impl_->stream(impl_->call_with(call_for(*impl_, kind_, prompt())), source, take, "embedding");
  if (stats.texts % kPartRows > 0) sink(part.rows(0, stats.texts % kPartRows));
  return stats;
}

void Embedder::check_tokens(std::span<const std::int32_t> ids) const {
  impl_->check_untrusted(ids, {.kind = kind_});
}

std::vector<std::int32_t> Embedder::tokenize(std::string_view text, bool* truncated) const {
  EncodedText encoded =
      impl_->tokenize(text, std::nullopt, std::nullopt, call_for(*impl_, kind_, prompt()));
  if (truncated != nullptr) *truncated = encoded.truncated;
  return std::move(encoded.ids);
}

std::vector<Chunk> Embedder::chunk(std::string_view text, const ChunkOptions& options) const {
  return impl_->text().chunk(text, options, call_for(*impl_, kind_, prompt()));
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
  return impl_->call_with(call_for(*impl_, kind_, prompt())).fingerprint();
}

}  // namespace ortune
