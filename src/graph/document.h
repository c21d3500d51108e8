#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "graph/graph.h"

namespace ortune {

/// The largest model that fits one file, a little under protobuf's limit of 2 GiB.
inline constexpr std::uint64_t kLargestSingleFile = 2'100'000'000;

/// The content of external weight files, by name.
using ExternalFiles = std::map<std::string, std::string>;

enum class Weights {
  inside_if_possible,  ///< One file, unless that would be over protobuf's limit of 2 GB.
  outside,             ///< The large tensors go into a second file.
};

/// A whole ONNX model in memory, for rewriting. Copies share their tensors, and so are cheap.
struct Document {
  /// External weights are mapped and not read, so their files must not be overwritten in place.
  static Document load(const std::filesystem::path& path);
  /// `name` is for errors.
  static Document parse(std::string_view name, std::string_view content,
                        const ExternalFiles& files = {});

  /// Writes `path`, and any external weights beside it as `FILENAME.data`. Each file is replaced in
  /// one step, the graph last. Returns the files.
  std::vector<std::filesystem::path> save(  // NOLINT(modernize-use-nodiscard)
      const std::filesystem::path& path, Weights weights = Weights::inside_if_possible) const;
  /// Weights that do not fit are added to `files`.
  [[nodiscard]] std::string serialise(ExternalFiles& files) const;

  /// Whether it is under protobuf's limit with all its weights inside.
  [[nodiscard]] bool fits_one_file() const;

  /// 0 for a domain that is not imported.
  [[nodiscard]] std::int64_t opset(const std::string& domain = {}) const {
    return opsets.contains(domain) ? opsets.at(domain) : 0;
  }

  Graph graph;
  std::int64_t ir_version = 8;  ///< At least 4, so a weight that is an input too is only a default.
  std::map<std::string, std::int64_t> opsets;  ///< The standard domain is the empty one.
  std::string rest;                            ///< Functions, metadata and newer fields.
};

/// Runs a model once on the CPU, as it is written, and gives all its outputs. Throws Error.
using Evaluator = std::function<Tensors(const Document& document, const Tensors& inputs)>;

}  // namespace ortune
