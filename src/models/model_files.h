#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "graph/head.h"
#include "graph/traits.h"
#include "ortune/model.h"
#include "store/memos.h"

namespace ortune {

/// The model that a Hub export was made from. It may have settings that the export lacks.
struct SourceModel {
  /// This source with its name and folder filled in. The Hub is asked only if `fetch` is set.
  /// Throws if the source cannot be found.
  [[nodiscard]] SourceModel resolved(bool fetch) const { return find ? find(fetch) : *this; }

  std::string name;
  std::filesystem::path folder;
  std::function<SourceModel(bool fetch)> find;  ///< Set if the search is deferred to resolved().
};

/// The cache entry that holds a rewritten graph.
struct CachedGraph {
  std::string key;                    ///< Serves as the graph's digest.
  std::shared_ptr<const void> lease;  ///< Keeps the entry from being pruned.
};

/// Where a model's files are: on disk or in memory, with nothing left to fetch.
struct ModelFiles {
  /// A side file's content, looked for beside the graph first.
  [[nodiscard]] std::optional<std::string> read(const std::string& file) const;
  /// Whether read() would find the file.
  [[nodiscard]] bool has(const std::string& file) const;
  /// Like read(), but throws if the content is the remains of a failed download.
  [[nodiscard]] std::optional<std::string> read_checked(const std::string& file) const;
  /// The message of an error about one of the files.
  [[nodiscard]] std::string cannot_read(const std::string& file) const;
  /// The source model's side files, if there is a source. If `needed`, it may download them and
  /// throws on failure. Otherwise it makes no request, and returns nullopt on failure.
  [[nodiscard]] std::optional<ModelFiles> source_files(bool needed) const;

  std::string name;
  std::string commit;
  std::filesystem::path graph;
  std::string module;
  std::vector<std::string> modules;
  std::vector<std::filesystem::path> folders;
  SourceModel source;

  std::vector<std::byte> graph_bytes;
  std::map<std::string, std::string> memory;
  CachedGraph cached;
  Memos memos;
  std::string digest;                ///< Empty unless it is already known.
  bool brief = false;                ///< As in ModelOptions.
  std::shared_ptr<const void> copy;  ///< Owns the PrivateCopy that `graph` is in, if any.
};

/// The parts of Model that only the library sees.
struct ModelAccess {
  static Model load(ModelFiles files);
  static const ModelFiles& files(const Model& model);
  static const GraphTraits& traits(const Model& model);
  /// Rereads the model's files, and throws Error (`integrity`) unless they match its digest. Call
  /// this before using or caching anything that was derived from them.
  static void confirm(const Model& model);
  /// Copies the model into a PrivateCopy. Returns `model` itself if it is already a copy, is in
  /// memory or is `brief`, or if there is no disk space.
  static Model private_copy(const Context& context, const Model& model);
  /// The paths of the graph and its weights, relative to the graph's folder.
  static std::vector<std::string> graph_files(const Model& model);
  /// Its name and side files, with no graph.
  static ModelFiles side_files(const Model& model);
  /// The same model with different GraphInfo.
  static Model with_info(const Model& model, GraphInfo info);
  /// The same files and digest, with `head` in the place of any that it has. Only rewritten() and
  /// read_document() give the graph that goes with its GraphInfo.
  static Model with_head(const Model& model, const std::optional<Head>& head);
  static const std::optional<Head>& head(const Model& model);
};

/// For handing a model to the worker.
Json to_message(const Model& model);
Model model_from(const Json& message);

}  // namespace ortune
