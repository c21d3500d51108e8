#pragma once

#include <span>

#include "server/apis.h"

namespace ortune::server {

/// Whose format errors have.
enum class Api { openai, kserve, tei };

/// One row of the table from which requests are routed and the OpenAPI document is made.
struct Route {
  [[nodiscard]] std::string_view method() const { return infer == nullptr ? "GET" : "POST"; }
  [[nodiscard]] bool takes(std::string_view given) const {
    return method() == (given == "HEAD" ? "GET" : given);
  }

  std::string path;  ///< `{model}` stands for a model's name.
  const char* summary;
  // A route has one of these.
  HttpResponse (*page)(const Incoming&) = nullptr;
  Inference (*infer)(const Incoming&) = nullptr;
  // The names of schemas in the OpenAPI document.
  const char* response = "Object";  ///< Null for a response that is never JSON.
  const char* request = nullptr;
  const char* other_type = nullptr;  ///< The type of a response that is not JSON.
  Api api = Api::openai;             ///< all_routes() sets it.
};

std::span<const Route> all_routes();

/// The path's route for `method`, or else one for another method; null if there is none. If the
/// path names a model, `model` is set to that name.
const Route* find_route(std::string_view method, const std::string& path, std::string& model);

/// For any path, even one with no route.
Api api_of(const std::string& path);

/// Whether it needs no key.
inline bool is_health_check(std::string_view path) {
  return path == "/health" || path.starts_with("/v2/health/");
}

}  // namespace ortune::server
