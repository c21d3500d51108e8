#include "tasks/distance.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/elements.h"
#include "pipeline/rows.h"

namespace ortune {
namespace {

constexpr Distance kSame;
constexpr Distance kUnrelated{.relative_error = std::numeric_limits<double>::infinity(),
                              .cosine = 0};

/// As doubles, a whole output would take several times its own memory.
constexpr std::size_t kPiece = 4096;

std::vector<double> piece_of(const Tensor& tensor, std::size_t first) {
  const DataType type = tensor.type();
  const std::size_t count = std::min(kPiece, tensor.size() - first);
  return Tensor::view(type, {static_cast<std::int64_t>(count)},
                      tensor.bytes().subspan(byte_count(type, first), byte_count(type, count)))
      .to_doubles();
}

}  // namespace

Distance distance(const Tensor& reference, const Tensor& actual) {
  const DataType type = reference.type();
  if (actual.type() != type || actual.shape() != reference.shape()) return kUnrelated;
  if (!is_floating(type) && type != DataType::complex64 && type != DataType::complex128) {
    return are_equal(reference, actual) ? kSame : kUnrelated;
  }

  double error = 0;
  double dot = 0;
  double expected_norm = 0;
  double norm = 0;
  for (std::size_t first = 0; first < actual.size(); first += kPiece) {
    const std::vector<double> expected = piece_of(reference, first);
    const std::vector<double> values = piece_of(actual, first);
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (!std::isfinite(values[i])) {
        return {.relative_error = kUnrelated.relative_error, .cosine = 0, .finite = false};
      }
      error += (values[i] - expected[i]) * (values[i] - expected[i]);
      dot += values[i] * expected[i];
      expected_norm += expected[i] * expected[i];
      norm += values[i] * values[i];
    }
  }
  if (error == 0) return kSame;
  if (!std::isfinite(error) || expected_norm == 0) return kUnrelated;
  return {.relative_error = std::sqrt(error / expected_norm),
          .cosine = norm == 0 ? 0 : dot / std::sqrt(expected_norm * norm)};
}

}  // namespace ortune
