#pragma once

#include "server/http.h"
#include "server/server.h"

namespace ortune::server {

/// Throws a Refusal for a request that lacks the key or, where there is none, that a web page
/// elsewhere may have made a browser send.
void check_caller(const ServerOptions& options, const HttpRequest& request);

}  // namespace ortune::server
