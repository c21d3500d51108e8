#pragma once

#include "cli/console.h"
#include "interop/json.h"

namespace ortune::cli {

using interop::document;
using interop::documents;
using interop::list_of;
using interop::or_null;
using interop::shortest;

}  // namespace ortune::cli
