#include "kernels/extents.h"

#include <utility>

namespace ortune::kernels {

std::vector<std::size_t> packed_starts(const Operand<std::int32_t>& mask) {
  Call::require(mask.shape.size() == 2, "the mask needs two axes");
  std::vector<std::size_t> starts{0};
  for (std::size_t text = 0; text < mask.rows(); ++text) {
    std::size_t length = mask.width();
    while (length > 1 && mask.row(text)[length - 1] == 0) --length;
    starts.push_back(starts.back() + length);
  }
  return starts;
}

std::vector<Extent> extents_of(const Operand<float>& tokens, const Operand<std::int32_t>& mask) {
  Call::require(tokens.shape.size() == 3, "tokens need three axes");
  std::vector<Extent> extents;
  if (mask.shape.size() < 2) {
    const auto length = static_cast<std::size_t>(tokens.shape[1]);
    for (std::size_t text = 0; std::cmp_less(text, tokens.shape[0]); ++text) {
      extents.push_back({text * length, length});
    }
    return extents;
  }
  const std::vector<std::size_t> starts = packed_starts(mask);
  Call::require(tokens.width() > 0 && starts.back() == tokens.rows(),
                "the mask does not fit the packed tokens");
  for (std::size_t i = 1; i < starts.size(); ++i) {
    extents.push_back({starts[i - 1], starts[i] - starts[i - 1]});
  }
  return extents;
}

}  // namespace ortune::kernels
