#pragma once

#include "models/hub_id.h"
#include "models/model_files.h"

namespace ortune {

/// Downloads the missing files of a Hub model: one graph, its weights and its side files. If a text
/// model has no sentence-transformers files, those of its source model are downloaded too.
ModelFiles find_hub_model(const Context& context, const HubId& id, const ModelOptions& options);

std::vector<std::string> list_hub_files(const Context& context, const HubId& id);

/// Downloads a repository's licence files and model card. Only warns if the Hub is unreachable.
void fetch_notices(const Context& context, const HubId& id);

}  // namespace ortune
