#pragma once

// A task's inputs and results as the named tensors that KServe clients send and receive.

#include "server/service.h"

namespace ortune::server {

struct Signature {
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
};

Signature signature_of(const Service& service);

/// `inputs` must fit the signature, and be in its order.
Query query_of(const TaskSpec& task, Tensors inputs, Json parameters);

Tensors tensors_of(const TaskSpec& task, const Answer& answer);

}  // namespace ortune::server
