#include "kernels/quantised_pictures.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ortune::kernels {
namespace {

float larger_or_nan(float a, float b) { return a > b || std::isnan(a) ? a : b; }

}  // namespace

std::size_t QuantisedPictures::pixels_of(const MapPart<float>& part) const {
  return (input_.y.size >> part.shift) * (input_.x.size >> part.shift);
}

template <class Visit>
void QuantisedPictures::for_each_part(std::size_t piece, Visit visit) const {
  Quantisation own = how_;
  for (std::size_t i = 0; i < input_.part_count; ++i) {
    const MapPart<float>& part = input_.parts[i];
    const std::size_t first = pixels_of(part) * piece / pieces_;
    const std::size_t count = (pixels_of(part) * (piece + 1) / pieces_) - first;
    Pixels pixels{{part.data + (first * part.stride), part.stride}, count, part.channels};
    // A pixel of three colours fills no vector, but a run of them does.
    if (own.smoothing == nullptr && part.stride == part.channels) {
      pixels = {pixels.rows, 1, count * part.channels};
    }
    visit(pixels, own, const_cast<std::uint8_t*>(parts_.at(i).data) + (first * part.channels));
    if (own.smoothing != nullptr) own.smoothing += part.channels;
  }
}

void QuantisedPictures::find_range(std::size_t piece) const {
  float scale = 0;
  for_each_part(piece, [&](const Pixels& pixels, const Quantisation& how, std::uint8_t* /*out*/) {
    scale = larger_or_nan(scale, kernels_.scale_of(pixels, how));
  });
  piece_scales_[piece] = scale;
}

void QuantisedPictures::quantise(std::size_t piece) const {
  const float* first = piece_scales_ + (piece / pieces_ * pieces_);
  const float scale = std::accumulate(first, first + pieces_, 0.0F, larger_or_nan);
  if (piece % pieces_ == 0) scales_[piece / pieces_] = scale;
  for_each_part(piece, [&](const Pixels& pixels, const Quantisation& how, std::uint8_t* out) {
    kernels_.quantise_pixels(pixels, how, scale, out);
  });
}

QuantisedPictures::QuantisedPictures(const Call& call, const MapCall& maps, const Quantisation& how)
    : kernels_(call.kernels),
      input_(maps.input),
      how_(how),
      pieces_(maps.pictures % call.threads == 0 ? 1 : call.threads) {
  Call::require(how.offset == nullptr && how.rotation == 0,
                "only a window of one pixel is centred or rotated");
  const std::size_t size = input_.y.size * input_.x.size * input_.channels;
  const std::size_t count = maps.pictures * pieces_;
  piece_scales_ = scratch_floats(count + (maps.pictures * (2 + (size / 4))), Scratch::inputs);
  scales_ = piece_scales_ + count;
  const auto* room = reinterpret_cast<const std::uint8_t*>(scales_ + maps.pictures);
  for (std::size_t i = 0; i < input_.part_count; ++i) {
    const MapPart<float>& part = input_.parts[i];
    parts_.at(i) = {room, part.channels, part.channels, part.shift};
    room += maps.pictures * pixels_of(part) * part.channels;
  }
  // A whole picture is quantised while it is still in cache.
  maps.in_runs(count, size / pieces_, [&](std::size_t piece, std::size_t end) {
    for (; piece < end; ++piece) {
      find_range(piece);
      if (pieces_ == 1) quantise(piece);
    }
  });
  if (pieces_ == 1) return;
  maps.in_runs(count, size / pieces_, [&](std::size_t piece, std::size_t end) {
    for (; piece < end; ++piece) quantise(piece);
  });
}

}  // namespace ortune::kernels
