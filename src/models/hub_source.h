#pragma once

#include "models/hub_snapshot.h"
#include "models/model_files.h"

namespace ortune {

/// Finds the model that a Hub export was made from, whose sentence-transformers files replace any
/// that the export lacks. A source named in `id` is fetched now, and failure throws. A source that
/// only the export's files name may be resolved later, and its errors are deferred until then.
SourceModel source_of(const Context& context, HubClient& client, const HubId& id,
                      const HubSnapshot& exported, const ModelFiles& files);

}  // namespace ortune
