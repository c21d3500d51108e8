#pragma once

#include "tasks/task.h"

namespace ortune {

/// Reranking by late interaction: the query is run once, and each document is scored by max_sim().
/// It has the plans and the gate of the model's token vectors.
std::shared_ptr<const Task> open_late_rerank(const Model& model, const TaskRequest& request);

/// Finite even where the sigmoid has rounded to 0 or 1.
float logit_of(double probability);

}  // namespace ortune
