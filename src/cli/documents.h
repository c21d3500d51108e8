#pragma once

#include "cli/console.h"
#include "interop/json.h"

namespace ortune::cli {

using interop::document;
using interop::documents;
using interop::list_of;
using interop::Object;
using interop::or_null;
using interop::shortest;

/// A command's document: the model, and then the members of each of `parts`.
template <class... Parts>
Json document_about(const Model& model, const Json& first, const Parts&... parts) {
  Json all{{"model", document(model)}};
  all.update(first);
  (all.update(parts), ...);
  return all;
}

}  // namespace ortune::cli
