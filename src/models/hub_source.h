#pragma once

#include "models/hub_snapshot.h"
#include "models/model_files.h"

namespace ortune {

/// The model whose sentence-transformers files stand in for those that a text model on the Hub
/// lacks. A source that `id` names is fetched now, or this throws. One that only the export names
/// is left to be found when it is needed, as is the error if its settings cannot be known.
SourceModel source_of(const Context& context, HubClient& client, const HubId& id,
                      const HubSnapshot& exported, const ModelFiles& files);

}  // namespace ortune
