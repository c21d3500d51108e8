#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ortune/data_type.h"
#include "ortune/export.h"

namespace ortune {

struct Dimension {
  std::optional<std::int64_t> size;  ///< Unset for a dynamic dimension.
  std::string name;                  ///< The symbol of a dynamic dimension, if it has one.
};

/// An input or output, as the graph declares it.
struct ValueInfo {
  enum class Kind { tensor, sequence, map, other };

  std::string name;
  Kind kind = Kind::tensor;
  DataType type = DataType::undefined;          ///< The type of the elements or map values.
  std::optional<std::vector<Dimension>> shape;  ///< Unset when even the rank is unknown.
  bool optional = false;     ///< It may be omitted from the inputs or absent from the outputs.
  bool has_default = false;  ///< The input has an initializer, which is its default value.
  std::string onnx_type;     ///< As ONNX writes it, such as `seq(tensor(float))`.
};

/// For example `int64 [batch, 128]`.
ORTUNE_API std::string describe(const ValueInfo& value);

/// The metadata stored in an ONNX file.
struct Metadata {
  std::string producer_name;
  std::string domain;
  std::optional<std::int64_t> version;
  std::string description;
  std::string graph_name;
  std::string graph_description;
  std::map<std::string, std::string> properties;
};

struct GraphInfo {
  std::int64_t ir_version = 0;
  std::string producer;
  std::map<std::string, std::int64_t> opsets;  ///< By domain; the default one is `ai.onnx`.
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
  /// Node counts by operator, including subgraphs. Outside `ai.onnx` the key is `domain::Operator`.
  std::map<std::string, std::int64_t> operators;
  std::map<DataType, std::int64_t> weights;  ///< The number of weight elements of each type.
  std::string precision;                     ///< The type of most weights, such as `int8`.
  std::uint64_t bytes = 0;                   ///< The size of the graph and its external weights.
  std::vector<std::string> external_files;   ///< Relative to the graph's folder.
  Metadata metadata;
};

}  // namespace ortune
