#pragma once

#include "engine/open_session.h"

namespace ortune {

/// Loads a model from its cached optimised or compiled form, and creates that form if it is
/// missing. If the cache is off, unwritable or damaged, the model is loaded from its own files.
OpenSession load_through_cache(const SessionRequest& request);

}  // namespace ortune
