#pragma once

#include <vector>

#include "graph/document.h"
#include "graph/promises.h"
#include "ortune/fusion.h"
#include "ortune/model.h"
#include "ortune/recipe.h"
#include "ortune/runtime.h"

namespace ortune {

/// `model` with its graph rewritten, and with the same name, inputs, outputs and side files.
/// Rewrite::module is not looked at. With `cache`, the graph of a model on disk is kept in the
/// store, where pruning spares it while the result lives; otherwise it is in memory, or in a
/// temporary folder if it is over 2 GB.
Model rewritten(const Context& context, const Runtime& runtime, const Model& model,
                const std::vector<Rewrite>& rewrites, bool cache);

/// The graph as its file has it, with any head of the model.
Document read_document(const Model& model);

/// Reads the graph, with the outputs of `model` and the dimensions of the file, and rewrites it.
Document document_of(const Context& context, const Runtime& runtime, const Model& model,
                     const std::vector<Rewrite>& rewrites = {});

/// Applies the rewrites again, and reports what they fuse and what they miss. With no rewrites, it
/// reports what `fuse` and `kernels` would do. Omit `promises` if the rewrites already hold them.
std::vector<FusionReport> fusion_reports(const Context& context, const Runtime& runtime,
                                         const Model& model, std::vector<Rewrite> rewrites,
                                         const Promises& promises = {});

/// A model in memory.
Model model_of(const Document& document);
/// The same with the name and side files of `like`, and the inputs and outputs of `document`.
Model model_of(const Document& document, const Model& like);

Evaluator evaluator_on(const Context& context, const Runtime& runtime);

/// `model` after a change that, unlike a rewrite, may alter its inputs and outputs. `name` stands
/// for the change in the cache.
Model changed(const Context& context, const Runtime& runtime, const Model& model,
              const std::string& name, const std::function<void(Document&)>& change, bool cache);
/// The same for a change that pays only if it is made once. Where the store has no place for the
/// result, this is `model` itself.
Model derived(const Context& context, const Runtime& runtime, const Model& model,
              const std::string& name, const std::function<void(Document&)>& change);

/// For such a change that has rewrites in its middle. None of them may be a variant.
void apply_rewrites(const Context& context, const Runtime& runtime,
                    const std::vector<Rewrite>& rewrites, Document& document);

}  // namespace ortune
