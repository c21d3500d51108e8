#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ortune/context.h"
#include "ortune/export.h"
#include "ortune/graph_info.h"

namespace ortune {

struct ModelOptions {
  /// Selects a graph in a folder or repository by its path, such as `onnx/model_fp16.onnx`.
  std::string file;
  /// Selects a graph by module name: `encoder` matches `encoder.onnx` or `onnx/encoder_model.onnx`.
  std::string module;
  /// Set this in a short-lived process to map the weight files in place. By default a private copy
  /// is mapped, which takes time to make but is safe if the original files are overwritten.
  bool brief = false;
};

/// An ONNX graph with its weights and side files. Opening one needs no runtime.
/// Cheap to copy and safe to share between threads.
class ORTUNE_API Model {
 public:
  /// `source` is an `.onnx` file, a folder or `hf:owner/name[@revision]`. A Hub model is downloaded
  /// into the store once, and then stays at that commit. Append `+hf:owner/name[@revision]` to name
  /// the model that it was exported from.
  static Model open(const Context& context, std::string_view source,
                    const ModelOptions& options = {});

  /// Lists the module names of the graphs in a folder or repository, without downloading them.
  static std::vector<std::string> list_modules(const Context& context, std::string_view source);

  /// `encoder` for `encoder.onnx`, `onnx/encoder_model.onnx` and `encoder_model`.
  static std::string module_name(std::string_view graph);

  /// `files` holds side files and external weights, by the names they would have in a folder.
  static Model from_bytes(std::vector<std::byte> graph,
                          std::map<std::string, std::string> files = {});

  /// The `source` given to open(), or `(memory)` for a model made from bytes.
  [[nodiscard]] const std::string& name() const noexcept;
  /// The graph's file; empty for a model made from bytes.
  [[nodiscard]] const std::filesystem::path& path() const noexcept;
  /// The Hub commit; empty for other models.
  [[nodiscard]] const std::string& commit() const noexcept;
  /// The module name of this graph, and the names of all modules in its folder or repository.
  [[nodiscard]] const std::string& module() const noexcept;
  [[nodiscard]] const std::vector<std::string>& modules() const noexcept;
  [[nodiscard]] const GraphInfo& info() const noexcept;
  /// The graph's file, its external weights, and the side files that it has.
  [[nodiscard]] std::vector<std::filesystem::path> files() const;
  /// A hash of the graph and its external weights, computed on first use. If the files have changed
  /// since open(), this and any load that reads them throw Error (`integrity`).
  [[nodiscard]] const std::string& digest() const;

 private:
  friend struct ModelAccess;
  struct Impl;
  explicit Model(std::shared_ptr<Impl> impl);
  std::shared_ptr<Impl> impl_;
};

}  // namespace ortune
