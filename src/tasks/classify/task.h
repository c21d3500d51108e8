#pragma once

#include <span>

#include "engine/configure.h"
#include "tasks/classify/image_spec.h"

namespace ortune {

/// Whether the graph classifies pictures, and its side files say so. ImageSpec::of() asks only the
/// first, so it also takes a bare graph when the caller knows better.
bool is_image_classifier(const Model& model);

GraphUse image_task(const ImageSpec& spec);

/// The graph's inputs for one picture. A graph with a fixed number of rows has it in each.
Tensors feed_image(const ImageSpec& spec, const Tensor& image);

/// Picture `index` of a series that is always the same: shapes on a gradient, with some noise.
Tensor generate_image(std::size_t index);

/// Has the last word on `settings`, so that `batch` is never 0, and gives the input a range if a
/// provider compiles for ranges.
void adjust_for_images(const Model& model, const ImageSpec& spec, Settings& settings,
                       ShapeRanges& ranges, const Providers& providers);

}  // namespace ortune
