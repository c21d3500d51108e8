#include "tasks/transcribe/whisper/decoder_cache.h"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <new>

#include "base/copy.h"
#include "base/elements.h"

namespace ortune {
namespace {

/// Earlier text may take half of the positions. Four tokens then choose the language and task.
std::size_t longest_prompt(const DecoderShape& shape) { return (shape.text_positions / 2) + 4; }

Tensor reserve(std::size_t bytes) {
  static constexpr std::align_val_t kCacheLine{64};
  const std::shared_ptr<void> memory(::operator new(bytes, kCacheLine),
                                     [](void* each) { ::operator delete(each, kCacheLine); });
  return Tensor::view(DataType::uint8, {static_cast<std::int64_t>(bytes)},
                      std::span(static_cast<std::byte*>(memory.get()), bytes), memory);
}

/// The rows from `first` on, of a buffer that is laid out for this shape.
Tensor part_of(const Tensor& buffer, DataType type, std::size_t first,
               std::initializer_list<std::size_t> sizes) {
  Shape shape(sizes.begin(), sizes.end());
  const std::size_t row = byte_count(type, element_count(std::span(shape).subspan(1)).value_or(0));
  const auto bytes = buffer.rows(first * row, *sizes.begin() * row).mutable_bytes();
  return Tensor::view(type, std::move(shape), bytes);
}

}  // namespace

DecoderCache::DecoderCache(const DecoderShape& shape, DataType type, std::size_t rows)
    : shape_(shape),
      type_(type),
      audio_(2 * shape.layers),
      text_(4 * shape.layers),
      logits_(reserve(std::max(rows, longest_prompt(shape)) * shape.vocabulary * sizeof(float))) {
  const std::size_t position = byte_count(type, rows * shape.heads * shape.head_size);
  for (Tensor& buffer : audio_) buffer = reserve(position * shape.audio_positions);
  for (Tensor& buffer : text_) buffer = reserve(position * shape.text_positions);
}

std::string DecoderCache::name_of(std::size_t entry, bool audio) {
  return fmt::format("{}.{}.{}", entry / 2, audio ? "encoder" : "decoder",
                     entry % 2 == 0 ? "key" : "value");
}

Tensor DecoderCache::audio(std::size_t entry, std::size_t first, std::size_t rows) const {
  return part_of(audio_[entry], type_, first,
                 {rows, shape_.heads, shape_.audio_positions, shape_.head_size});
}

Tensor DecoderCache::text(std::size_t entry, std::size_t first, std::size_t rows,
                          std::size_t length, bool side) const {
  return part_of(text_[(2 * entry) + (side ? 1 : 0)], type_, first,
                 {rows, shape_.heads, length, shape_.head_size});
}

Tensor DecoderCache::logits(DataType type, std::size_t rows, std::size_t positions) const {
  return part_of(logits_, type, 0, {rows, positions, shape_.vocabulary});
}

void copy_positions(const Tensor& from, const Tensor& to, std::size_t count) {
  const auto heads = static_cast<std::size_t>(from.shape()[0] * from.shape()[1]);
  const std::size_t bytes = byte_count(from.type(), count * from.shape()[3]);
  for (std::size_t head = 0; head < heads; ++head) {
    copy_block(from.bytes().subspan(head * from.bytes().size() / heads, bytes),
               to.mutable_bytes().subspan(head * to.bytes().size() / heads).begin());
  }
}

}  // namespace ortune
