#pragma once

// Models such as CLIP, with one tower for texts and one for pictures. They are either parts of one
// graph, or the modules `text` and `vision`.

#include <optional>
#include <string>
#include <vector>

#include "models/model_files.h"
#include "tasks/task.h"

namespace ortune {

/// Whether the graph is both towers, or one that has the other beside it.
bool has_towers(const Model& model);

/// That tower of the model. Any other model is returned as it is.
Model text_tower(const Context& context, const Model& model);
Model picture_tower(const Context& context, const Model& model);

/// The output with a tower's vectors; empty if the graph is no tower.
std::string tower_output(const Model& tower);

/// `model`, after the other tower if that is a graph of its own.
std::vector<Module> tower_modules(const Context& context, const Model& model);

/// SigLIP scores each pair by a sigmoid, and fills every text up to the same length.
bool is_siglip(const ModelFiles& files);

/// How the cosine of a text and a picture becomes a logit.
struct LogitLine {
  double scale = 1;
  double bias = 0;
};

/// From the graph of both towers, which alone has it. Nothing if there is none.
std::optional<LogitLine> logit_line_of(const Context& context, const Model& model);

}  // namespace ortune
