#include "pipeline/generate.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <random>

#include "base/elements.h"
#include "base/named.h"
#include "base/strings.h"
#include "ortune/error.h"

namespace ortune {
namespace {

using NamedSizes = std::map<std::string, std::int64_t>;

/// Sizes of the named dimensions that `shapes` fixes, for the inputs that it leaves out.
NamedSizes bind_symbols(const GraphInfo& graph, const std::map<std::string, Shape>& shapes) {
  NamedSizes symbols;
  for (const auto& [name, shape] : shapes) {
    const ValueInfo* input = find_named(graph.inputs, name);
    if (input == nullptr) {
      throw Error(ErrorCode::invalid_input, fmt::format("the model has no input `{}`", name),
                  fmt::format("its inputs are {}", quoted_list(names_of(graph.inputs))),
                  "use those names in `--shapes`");
    }
    const auto declared = input->shape.value_or(std::vector<Dimension>());
    if (declared.size() != shape.size()) continue;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      symbols[declared[axis].name] = shape[axis];
    }
  }
  symbols.erase("");
  return symbols;
}

Shape guess_shape(const ValueInfo& input, const NamedSizes& symbols, std::int64_t rows) {
  if (input.kind != ValueInfo::Kind::tensor || !input.shape) {
    throw Error(ErrorCode::invalid_input, fmt::format("cannot make up the input `{}`", input.name),
                fmt::format("the model says only that it is {}", describe(input)),
                "pass real inputs with `--inputs`, or a tensor's shape with `--shapes`");
  }
  const bool is_image = input.shape->size() == 4;
  Shape shape;
  for (const auto& [size, name] : *input.shape) {
    std::int64_t guess = 64;
    if (is_image) guess = shape.size() == 1 && (*input.shape)[3].size != 3 ? 3 : 224;
    if (shape.empty()) guess = rows;
    if (const auto bound = symbols.find(name); bound != symbols.end()) guess = bound->second;
    shape.push_back(size.value_or(guess));
  }
  return shape;
}

/// A graph does not declare which inputs are masks, so they are known by their usual names, or by
/// being a matrix of booleans. Any other mask gets holes, which a model must accept too.
bool is_mask(const std::string& name, const Tensor& tensor) {
  constexpr auto kUsualNames = std::to_array<std::string_view>(
      {"mask", "attention_mask", "attn_mask", "input_mask", "pixel_mask", "src_mask",
       "encoder_attention_mask", "decoder_attention_mask"});
  return std::ranges::count(kUsualNames, name) > 0 ||
         (tensor.type() == DataType::boolean && tensor.shape().size() > 1);
}

template <class T, class Next>
void fill(const Tensor& tensor, Next next) {
  const auto bytes = tensor.mutable_bytes();
  for (std::size_t offset = 0; offset < bytes.size(); offset += sizeof(T)) {
    const auto value = static_cast<T>(next());
    std::memcpy(&bytes[offset], &value, sizeof(T));
  }
}

/// Floats lie in [0.5, 1), where logarithms, roots and divisions are safe. Wide integers are 0 or
/// 1, which index any table.
void fill_values(const Tensor& tensor, bool all_ones, std::mt19937& random) {
  const auto real = [&] {
    return all_ones ? 1 : std::uniform_real_distribution(0.5F, 1.0F)(random);
  };
  const auto index = [&] { return all_ones ? 1 : random() % 2; };
  const auto bits = [&] { return std::bit_cast<std::uint32_t>(real()); };
  switch (tensor.type()) {
    case DataType::float32:
    case DataType::complex64: fill<float>(tensor, real); break;
    case DataType::float64:
    case DataType::complex128: fill<double>(tensor, real); break;
    case DataType::bfloat16: fill<std::uint16_t>(tensor, [&] { return bits() >> 16U; }); break;
    case DataType::float16:
      // Drops 13 bits of mantissa and moves the exponent's bias from 127 to 15.
      fill<std::uint16_t>(tensor, [&] { return (bits() >> 13U) - (112U << 10U); });
      break;
    case DataType::int64:
    case DataType::uint64: fill<std::uint64_t>(tensor, index); break;
    case DataType::int32:
    case DataType::uint32: fill<std::uint32_t>(tensor, index); break;
    case DataType::int16:
    case DataType::uint16: fill<std::uint16_t>(tensor, index); break;
    case DataType::boolean: fill<std::uint8_t>(tensor, index); break;
    case DataType::string: break;
    // Under 0x40, a byte is a small, finite number in every narrow type.
    default: fill<std::uint8_t>(tensor, [&] { return all_ones ? 1 : random() % 0x40; });
  }
}

}  // namespace

Tensors generate_inputs(const GraphInfo& graph, const std::map<std::string, Shape>& shapes,
                        std::int64_t rows) {
  constexpr std::size_t kMostElements = std::size_t{1} << 30U;
  const NamedSizes symbols = bind_symbols(graph, shapes);
  std::mt19937 random;
  Tensors inputs;
  for (const ValueInfo& input : graph.inputs) {
    const auto given = shapes.find(input.name);
    if (input.optional && given == shapes.end()) continue;
    const Shape shape = given != shapes.end() ? given->second : guess_shape(input, symbols, rows);
    if (element_count(shape).value_or(kMostElements) >= kMostElements) {
      throw Error(ErrorCode::invalid_input,
                  fmt::format("cannot make up the input `{}`", input.name),
                  fmt::format("the shape {} is too large", to_string(shape)),
                  "pass a smaller one with `--shapes`");
    }
    const Tensor tensor(input.type, shape);
    fill_values(tensor, is_mask(input.name, tensor), random);
    inputs.push_back({input.name, tensor});
  }
  return inputs;
}

Tensors generate_inputs(const GraphInfo& graph, const Ranges& ranges, std::int64_t rows) {
  NamedSizes symbols;
  for (const auto& [name, range] : ranges.dims) symbols[name] = range.opt;
  Shapes shapes = ranges.opt;
  for (const ValueInfo& input : graph.inputs) {
    if (!input.optional && !shapes.contains(input.name)) {
      shapes[input.name] = guess_shape(input, symbols, rows);
    }
  }
  return generate_inputs(graph, shapes, rows);
}

}  // namespace ortune
