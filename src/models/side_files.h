#pragma once

#include <string>

#include "base/json.h"
#include "models/model_files.h"
#include "ortune/error.h"

namespace ortune {

/// Parses a JSON side file and passes it to `use`, or passes null if the file is missing. A JSON
/// exception becomes an Error that names the file.
template <class Use>
auto with_side_file(const ModelFiles& files, const std::string& name, Use use) {
  try {
    const auto content = files.read_checked(name);
    return use(content ? parse_json(*content) : Json());
  } catch (const Json::exception& error) {
    throw Error(ErrorCode::invalid_model, files.cannot_read(name), explain(error),
                "restore the file from where the model came from");
  }
}

}  // namespace ortune
