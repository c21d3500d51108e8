#pragma once

#include "models/hub_id.h"
#include "models/model_files.h"

namespace ortune {

/// Fetches what the store lacks of a Hub model: one graph, its weights and its side files. For a
/// text model without sentence-transformers files, those of its source model too.
ModelFiles find_hub_model(const Context& context, const HubId& id, const ModelOptions& options);

std::vector<std::string> list_hub_files(const Context& context, const HubId& id);

/// Fetches a repository's licence files and model card, unless the Hub is out of reach.
void fetch_notices(const Context& context, const HubId& id);

}  // namespace ortune
