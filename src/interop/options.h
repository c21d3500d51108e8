#pragma once

// Options by name, as C and Python give them. docs/python.md lists the names.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "interop/json.h"
#include "ortune/batcher.h"
#include "ortune/reranker.h"

namespace ortune::interop {

/// Real inputs, of one kind.
struct Inputs {
  std::vector<std::string> texts;
  std::vector<Tensors> calls;
  MediaSource images;
  MediaSource clips;
};

/// Each function takes the members that it knows, and then rejects any that are left, so an Options
/// serves one call. A member that is null counts as absent. Errors are `invalid_argument`.
class Options {
 public:
  explicit Options(Json members);
  /// An empty text is an empty object.
  static Options parse(std::string_view text);

  /// Adds a member, in the place of any of that name.
  void set(const std::string& name, Json value) { members_[name] = std::move(value); }

  /// On top of what the environment gives.
  ContextOptions context();
  Model model(const Context& context, std::string_view source);

  Session session(const Context& context, const Model& model);
  Batcher batcher(const Session& session);
  Embedder embedder(const Context& context, const Model& model);
  Reranker reranker(const Context& context, const Model& model);
  Transcriber transcriber(const Context& context, const Model& model);
  Classifier classifier(const Context& context, const Model& model);

  Json tune(const Context& context, const Model& model, Inputs inputs);
  Json explain(const Context& context, const Model& model, Inputs inputs);
  Json bench(const Context& context, const Model& model, Inputs inputs);
  Json doctor(const Context& context, const std::optional<Model>& model);
  Json install_runtime(const Context& context, std::string_view spec);

 private:
  /// Returns whether the member is there.
  template <class T>
  bool take(const char* name, T& target);
  void finish() const;

  SessionOptions session_options(const Context& context, const Model& model);
  EmbedOptions embed_options();
  ClassifyOptions classify_options();
  TranscribeOptions transcribe_options();
  ExplainOptions work(const Context& context, const Model& model, Inputs inputs);

  Json members_;
  std::vector<std::string> known_;
};

/// `name` is a kind of text, or one of the model's prompts. An empty one changes nothing.
Embedder for_kind(const Embedder& embedder, std::string_view name);

/// `tokens`, and the indices of the texts that were `truncated`.
Json stats_document(const EmbedStats& stats);

}  // namespace ortune::interop
