#include "io/npy_header.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "base/endian.h"
#include "base/strings.h"
#include "ortune/error.h"

namespace ortune {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::size_t kLongestHeader = 1U << 16U;
constexpr std::size_t kAlignment = 64;

/// The text of the value that a Python dict literal has for `key`, up to the end of the literal.
std::string_view value_of(std::string_view literal, std::string_view key) {
  const std::size_t colon = literal.find(':', literal.find(key));
  return colon == std::string_view::npos ? "" : trim(literal.substr(colon + 1));
}

void parse_type(std::string_view value, std::string_view name, NpyHeader& header) {
  if (value.starts_with('[')) {
    reject_array(name, "it is a structured array", "save each field as an array of its own");
  }
  const std::size_t end = value.find_first_of("'\"", 1);
  if (end == std::string_view::npos || end < 3) reject_array(name, "its header gives no type");
  const std::string_view type = value.substr(1, end - 1);
  if (type[1] == 'O') {
    reject_array(name, "it holds pickled Python objects, which are never loaded",
                 "convert it first, with `astype(numpy.float32)` or `astype(str)`");
  }
  const auto size = parse_integer<std::uint32_t>(type.substr(2));
  if (!size) {
    reject_array(name, fmt::format("ONNX has no type like `{}`", type), "convert it with `astype`");
  }
  header.order = type[0];
  header.kind = type[1];
  header.size = *size;
}

Shape parse_shape(std::string_view value, std::string_view name) {
  const std::size_t end = value.find(')');
  if (!value.starts_with('(') || end == std::string_view::npos) {
    reject_array(name, "its header gives no shape");
  }
  Shape shape;
  for (const std::string& part : split(value.substr(1, end - 1), ',')) {
    std::string_view digits = trim(part);
    if (digits.empty()) continue;
    if (digits.ends_with('L')) digits.remove_suffix(1);  // From Python 2.
    shape.push_back(parse_integer<std::int64_t>(digits).value_or(-1));
  }
  return shape;
}

}  // namespace

void reject_array(std::string_view name, std::string cause, std::string hint) {
  throw Error(ErrorCode::invalid_input, fmt::format("cannot read the array {}", name),
              std::move(cause), std::move(hint));
}

std::string read_bytes(const ByteSource& source, std::size_t count) {
  std::string bytes;
  for (std::size_t filled = 0; filled < count;) {
    if (filled == bytes.size()) bytes.resize(std::min(count, (2 * filled) + kLongestHeader));
    const std::size_t length = source(std::span(bytes).subspan(filled));
    if (length == 0) return bytes.substr(0, filled);
    filled += length;
  }
  return bytes;
}

NpyHeader read_npy_header(const ByteSource& source, std::string_view name) {
  const std::string start = read_bytes(source, kMagic.size() + 2);
  if (start.size() < kMagic.size() + 2 || !start.starts_with(kMagic)) {
    reject_array(name, start.empty() ? "the file is empty" : "it is not in NumPy's format");
  }
  const int version = static_cast<unsigned char>(start[kMagic.size()]);
  if (version < 1 || version > 3) {
    reject_array(name, fmt::format("its format is version {}", version));
  }

  const std::size_t length = little_endian(read_bytes(source, version == 1 ? 2 : 4));
  if (length > kLongestHeader) reject_array(name, "its header is over 64 kB");
  const std::string literal = read_bytes(source, length);
  if (literal.size() < length) reject_array(name, "it is cut off inside its header");

  NpyHeader header;
  parse_type(value_of(literal, "descr"), name, header);
  header.fortran = value_of(literal, "fortran_order").starts_with("True");
  header.shape = parse_shape(value_of(literal, "shape"), name);
  return header;
}

std::string format_npy_header(const NpyHeader& header) {
  const Shape& shape = header.shape;
  std::string literal =
      fmt::format("{{'descr': '{}{}{}', 'fortran_order': False, 'shape': ({}{}), }}", header.order,
                  header.kind, header.size, fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  constexpr std::size_t kPrefix = kMagic.size() + 4;
  constexpr std::size_t kMostDigits = 19;
  const std::size_t growth = shape.empty() ? 0 : kMostDigits - std::to_string(shape[0]).size();
  const std::size_t total =
      (kPrefix + literal.size() + growth + kAlignment) / kAlignment * kAlignment;
  literal.resize(total - kPrefix - 1, ' ');
  literal += '\n';

  std::string bytes(kMagic);
  bytes +=
      {1, 0, static_cast<char>(literal.size() & 0xFFU), static_cast<char>(literal.size() >> 8U)};
  return bytes + literal;
}

}  // namespace ortune
