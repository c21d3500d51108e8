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
#include "graph/traits.h"
#include "ortune/model.h"
#include "store/memos.h"

namespace ortune {

/// The model that a Hub export was made from, which may declare what the export does not.
struct SourceModel {
  /// This source with its name and folder filled in. The Hub is asked only if `fetch` is set.
  /// Throws if the source cannot be found.
  [[nodiscard]] SourceModel resolved(bool fetch) const { return find ? find(fetch) : *this; }

  std::string name;
  std::filesystem::path folder;
  std::function<SourceModel(bool fetch)> find;  ///< Set if the search is put off until resolved().
};

/// The cache entry that holds a rewritten graph.
struct CachedGraph {
  std::string key;                    ///< It stands for the graph's digest.
  std::shared_ptr<const void> lease;  ///< Keeps the entry from being pruned.
};

/// Where a model's files are: on disk or in memory, with nothing left to fetch.
struct ModelFiles {
  /// A side file's content, looked for beside the graph first.
  [[nodiscard]] std::optional<std::string> read(const std::string& file) const;
  /// The same, for one that is about to be parsed. Throws if it is what a failed download leaves.
  [[nodiscard]] std::optional<std::string> read_checked(const std::string& file) const;
  /// The message of an error about one of the files.
  [[nodiscard]] std::string cannot_read(const std::string& file) const;
  /// The side files of the source, if there is one. If they cannot be had, this throws when they
  /// are `needed`, and otherwise gives nothing, with no request.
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
  std::string digest;                ///< If it is known already.
  bool brief = false;                ///< As in ModelOptions.
  std::shared_ptr<const void> copy;  ///< Set if `graph` is in a PrivateCopy, which this keeps.
};

/// The parts of Model that only the library sees.
struct ModelAccess {
  static Model load(ModelFiles files);
  static const ModelFiles& files(const Model& model);
  static const GraphTraits& traits(const Model& model);
  /// Reads its files, and throws Error (`integrity`) unless they have the content that its digest
  /// stands for. Whatever was made from them may be used or kept only after this.
  static void confirm(const Model& model);
  /// The same model in a PrivateCopy. It is `model` itself if that is one, is in memory or is
  /// `brief`, or if there is no room.
  static Model private_copy(const Context& context, const Model& model);
  /// The names of its graph and its weights, below the graph's folder.
  static std::vector<std::string> graph_files(const Model& model);
  /// Its name and side files, with no graph.
  static ModelFiles side_files(const Model& model);
  /// The same files, described otherwise.
  static Model with_info(const Model& model, GraphInfo info);
};

/// For handing a model to the worker.
Json to_message(const Model& model);
Model model_from(const Json& message);

}  // namespace ortune
