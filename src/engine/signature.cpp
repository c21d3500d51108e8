#include "engine/signature.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/named.h"
#include "base/strings.h"
#include "ortune/error.h"

namespace ortune {
namespace {

bool fits(const Shape& shape, const std::vector<Dimension>& declared) {
  return std::ranges::equal(shape, declared, [](std::int64_t size, const Dimension& dimension) {
    return dimension.size.value_or(size) == size;
  });
}

void check_tensor(const ValueInfo& declared, const NamedTensor& input) {
  const Tensor& tensor = input.tensor;
  const bool right_type = tensor.type() == declared.type;
  if (right_type && (!declared.shape || fits(tensor.shape(), *declared.shape))) return;

  std::string hint = "reshape it to the fixed dimensions that the model declares";
  if (!right_type) {
    hint = fmt::format("convert it to {}", to_string(declared.type));
  } else if (declared.shape->size() == tensor.shape().size() + 1) {
    hint = "add the missing axis; the first is usually the batch";
  }
  throw Error(
      ErrorCode::invalid_input,
      fmt::format("the input `{}` has the wrong {}", input.name, right_type ? "shape" : "type"),
      fmt::format("it is {} {}, and the model takes {}", to_string(tensor.type()),
                  to_string(tensor.shape()), describe(declared)),
      hint);
}

/// Whether this tensor is an element of a sequence or map input.
bool is_part(const GraphInfo& graph, const Tensors& inputs, const NamedTensor& tensor) {
  return std::ranges::any_of(graph.inputs, [&](const ValueInfo& value) {
    return std::ranges::count(parts_of(value, inputs), &tensor) > 0;
  });
}

[[noreturn]] void throw_missing(const ValueInfo& value, const Tensors& inputs) {
  std::string hint = fmt::format("add it, as {}", describe(value));
  if (value.kind == ValueInfo::Kind::sequence) {
    hint = fmt::format("give its elements as `{0}.0`, `{0}.1` and so on", value.name);
  } else if (value.kind == ValueInfo::Kind::map) {
    hint = fmt::format("give it as `{0}.keys` and `{0}.values`", value.name);
  }
  throw Error(ErrorCode::invalid_input, fmt::format("the input `{}` is missing", value.name),
              fmt::format("the inputs given are {}", quoted_list(names_of(inputs))), hint);
}

}  // namespace

std::string describe(const Tensors& inputs) {
  std::vector<std::string> parts;
  for (const auto& [name, tensor] : inputs) {
    parts.push_back(fmt::format("{} {}", name, to_string(tensor.shape())));
  }
  return fmt::to_string(fmt::join(parts, ", "));
}

void check_inputs(const GraphInfo& graph, const Tensors& inputs) {
  for (const NamedTensor& input : inputs) {
    const ValueInfo* declared = find_named(graph.inputs, input.name);
    if (find_named(inputs, input.name) != &input) {
      throw Error(ErrorCode::invalid_input,
                  fmt::format("the input `{}` is given twice", input.name),
                  "a call takes one tensor for each name", "leave one of them out");
    }
    if (declared != nullptr && declared->kind == ValueInfo::Kind::tensor) {
      check_tensor(*declared, input);
    } else if (declared != nullptr) {
      throw_missing(*declared, inputs);
    } else if (!is_part(graph, inputs, input)) {
      throw Error(ErrorCode::invalid_input, fmt::format("the model has no input `{}`", input.name),
                  fmt::format("its inputs are {}", quoted_list(names_of(graph.inputs))),
                  "name each array after its input; `ortune inspect` shows their types and shapes");
    }
  }
  for (const ValueInfo& value : graph.inputs) {
    if (!value.optional && find_named(inputs, value.name) == nullptr &&
        parts_of(value, inputs).empty()) {
      throw_missing(value, inputs);
    }
  }
}

bool has_only_numeric_tensors(const GraphInfo& graph) {
  const auto is_plain = [&](const ValueInfo& value) {
    return value.kind == ValueInfo::Kind::tensor && value.type != DataType::string &&
           !value.optional;
  };
  const auto is_input = [&](const ValueInfo& output) {
    return find_named(graph.inputs, output.name) != nullptr;
  };
  return std::ranges::all_of(graph.inputs, is_plain) &&
         std::ranges::all_of(graph.outputs, is_plain) &&
         std::ranges::none_of(graph.outputs, is_input);
}

const ValueInfo& require_output(const GraphInfo& graph, std::string_view name) {
  if (const ValueInfo* output = find_named(graph.outputs, name)) return *output;
  throw Error(ErrorCode::invalid_input, fmt::format("the model has no output `{}`", name),
              fmt::format("its outputs are {}", quoted_list(names_of(graph.outputs))),
              "use one of those names");
}

std::vector<const NamedTensor*> parts_of(const ValueInfo& value, const Tensors& inputs) {
  std::vector<const NamedTensor*> parts;
  if (value.kind == ValueInfo::Kind::sequence) {
    while (const auto* part = find_named(inputs, fmt::format("{}.{}", value.name, parts.size()))) {
      parts.push_back(part);
    }
  } else if (value.kind == ValueInfo::Kind::map) {
    parts = {find_named(inputs, value.name + ".keys"), find_named(inputs, value.name + ".values")};
    std::erase(parts, nullptr);
  }
  return parts;
}

}  // namespace ortune
