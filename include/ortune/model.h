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
  /// The graph to use out of a folder or repository, such as `onnx/model_fp16.onnx`.
  std::string file;
  /// The same by the name of a module: `encoder` is `encoder.onnx` or `onnx/encoder_model.onnx`.
  std::string module;
  /// The process makes a call or two and ends, so its weights are mapped where they lie. Otherwise
  /// it maps a copy of its own, which takes time to make and which nothing can write over.
  bool brief = false;
};

/// An ONNX graph with its weights and side files. Opening one needs no runtime.
/// Cheap to copy and safe to share between threads.
class ORTUNE_API Model {
 public:
  /// `source` is an `.onnx` file, a folder or `hf:owner/name[@revision]`. A Hub model is fetched
  /// into the store once, and stays at the commit that it had then. `+hf:owner/name[@revision]`
  /// after it names the model that it was exported from.
  static Model open(const Context& context, std::string_view source,
                    const ModelOptions& options = {});

  /// The names of the graphs in a folder or repository. Fetches none of them.
  static std::vector<std::string> list_modules(const Context& context, std::string_view source);

  /// `encoder` for `encoder.onnx`, `onnx/encoder_model.onnx` and `encoder_model`.
  static std::string module_name(std::string_view graph);

  /// `files` holds side files and external weights, by the names they would have in a folder.
  static Model from_bytes(std::vector<std::byte> graph,
                          std::map<std::string, std::string> files = {});

  /// What the model was opened as; `(memory)` for one made from bytes.
  [[nodiscard]] const std::string& name() const noexcept;
  /// The graph's file; empty for a model made from bytes.
  [[nodiscard]] const std::filesystem::path& path() const noexcept;
  /// The Hub commit; empty for other models.
  [[nodiscard]] const std::string& commit() const noexcept;
  /// Which of its source's modules this graph is, and all of those.
  [[nodiscard]] const std::string& module() const noexcept;
  [[nodiscard]] const std::vector<std::string>& modules() const noexcept;
  [[nodiscard]] const GraphInfo& info() const noexcept;
  /// The graph's file, its external weights, and the side files that it has.
  [[nodiscard]] std::vector<std::filesystem::path> files() const;
  /// A hash of the graph and its external weights, read on first use. Once the files have changed,
  /// this and any load that reads them throw Error (`integrity`); open the model again.
  [[nodiscard]] const std::string& digest() const;

 private:
  friend struct ModelAccess;
  struct Impl;
  explicit Model(std::shared_ptr<Impl> impl);
  std::shared_ptr<Impl> impl_;
};

}  // namespace ortune
