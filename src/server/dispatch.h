#pragma once

#include "server/apis.h"
#include "server/workers.h"

namespace ortune::server {

/// Takes a request through `translate`, its model's queue and back, and calls `reply` once.
void dispatch(const Workers& workers, const Incoming& in, Inference (*translate)(const Incoming&),
              Reply reply);

/// Converts the exception that is being handled.
Refusal current_refusal();
/// The error response, in the format of the API that `path` belongs to.
HttpResponse refusal_for(const std::string& path, const Refusal& refusal);

}  // namespace ortune::server
