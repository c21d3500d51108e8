// The operators that take padding out, and put it back.

#include <algorithm>
#include <cmath>

#include "kernels/extents.h"
#include "kernels/operators.h"

namespace ortune::kernels {

void run_pack(const Call& call) {
  const auto padded = call.input<float>("input");
  const auto mask = call.input<std::int32_t>("mask");
  const std::vector<std::size_t> starts = packed_starts(mask);
  Call::require(padded.shape.size() == 3 && padded.rows() == mask.size,
                "the mask does not fit the tokens");
  auto* out =
      call.output<float>("output", {1, static_cast<std::int64_t>(starts.back()), padded.shape[2]});
  for (std::size_t text = 0; text < mask.rows(); ++text) {
    out = std::copy_n(padded.row(text * mask.width()),
                      (starts[text + 1] - starts[text]) * padded.width(), out);
  }
}

void run_unpack(const Call& call) {
  const auto packed = call.input<float>("input");
  const auto mask = call.input<std::int32_t>("mask");
  Call::require(mask.shape.size() == 2, "the mask needs two axes");
  const std::vector<Extent> texts = extents_of(packed, mask);
  auto* out = call.output<float>("output", {mask.shape[0], mask.shape[1], packed.shape[2]});
  for (const auto& [first, count] : texts) {
    out = std::copy_n(packed.row(first), count * packed.width(), out);
    out = std::fill_n(out, (mask.width() - count) * packed.width(), 0.0F);
  }
}

void run_pool(const Call& call) {
  const auto packed = call.input<float>("input");
  const auto mask = call.input<std::int32_t>("mask");
  Call::require(mask.shape.size() == 2, "the mask needs two axes");
  const std::vector<Extent> texts = extents_of(packed, mask);
  const std::size_t width = packed.width();
  auto* out = call.output<float>("output", {std::ssize(texts), packed.shape[2]});
  const std::int32_t* has_tokens = mask.data;
  for (const auto& [first, count] : texts) {
    std::copy_n(packed.row(first), width, out);
    // A text with no tokens is packed as one of padding, and pools to zeros.
    if (count == 1 && *has_tokens == 0) std::fill_n(out, width, 0.0F);
    has_tokens += mask.width();
    for (std::size_t token = 1; token < count; ++token) {
      const float* row = packed.row(first + token);
      if (call.attributes.maximum != 0) {
        std::transform(out, out + width, row, out,
                       [](float a, float b) { return std::isnan(b) ? b : std::max(a, b); });
      } else {
        std::transform(out, out + width, row, out, std::plus{});
      }
    }
    for (std::size_t i = 0; call.attributes.maximum == 0 && i < width; ++i) {
      out[i] /= static_cast<float>(count);
    }
    out += width;
  }
}

}  // namespace ortune::kernels
