#pragma once

// Cutting a call along its first axis.

#include <cstddef>

#include "ortune/batcher.h"
#include "ortune/graph_info.h"
#include "ortune/tensor.h"

namespace ortune {

/// Whether the first axis is dynamic, and so may count the inputs of a batch.
bool has_batch_axis(const ValueInfo& value);

/// Whether it has dynamic quantisation, which takes one scale from all rows.
bool scales_whole_batch(const GraphInfo& graph);

/// The size of the batch axis that the inputs share; 0 if they have none, it cannot be cut, or an
/// input is empty. It does not check that the rows are independent: see Loaded::independent.
std::size_t batch_rows(const GraphInfo& graph, const Tensors& inputs);

/// Views of some rows. Inputs without a batch axis are passed whole.
Tensors slice_inputs(const GraphInfo& graph, const Tensors& inputs, std::size_t first,
                     std::size_t count);
Tensors slice_outputs(const Tensors& outputs, std::size_t first, std::size_t count);

/// As Tensor::rows(), but strings are copied.
Tensor rows_of(const Tensor& tensor, std::size_t first, std::size_t count);
/// A call of `rows` rows, taken from `inputs` starting at row `first` and wrapping around.
Tensors with_rows(const GraphInfo& graph, const Tensors& inputs, std::size_t rows,
                  std::size_t first = 0);

/// Whether they have the same type, and the same shape after the first axis.
bool have_like_rows(const Tensor& a, const Tensor& b);
bool are_equal(const Tensor& a, const Tensor& b);

/// Concatenates along the first axis. A single piece is not copied. Throws unless have_like_rows().
Tensor join_rows(const std::vector<Tensor>& pieces);
Tensors join_rows(const std::vector<Tensors>& parts);

/// Fills each buffer with the result of its name. Throws if one does not fit.
void copy_outputs(const Tensors& results, const Tensors& buffers);

/// Whether each of `outputs` can be cut into `rows` rows.
bool has_rows(const Tensors& outputs, std::size_t rows);

}  // namespace ortune
