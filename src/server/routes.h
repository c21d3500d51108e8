#pragma once

#include <span>

#include "server/apis.h"

namespace ortune::server {

/// One row of the table from which requests are routed and the OpenAPI document is made.
struct Route {
  [[nodiscard]] std::string_view method() const { return infer == nullptr ? "GET" : "POST"; }

  const char* path;  ///< `{model}` stands for a model's name.
  const char* summary;
  // A route has one of these.
  HttpResponse (*page)(const Incoming&) = nullptr;
  Inference (*infer)(const Incoming&) = nullptr;
  // The names of schemas in the OpenAPI document.
  const char* response = "Object";  ///< Null for a response that is never JSON.
  const char* request = nullptr;
  const char* other_type = nullptr;  ///< The type of a response that is not JSON.
};

std::span<const Route> all_routes();

/// Null if there is none. If the path names a model, `model` is set to that name.
const Route* find_route(const std::string& path, std::string& model);

}  // namespace ortune::server
