#pragma once

#include <string>

#include "cli/console.h"
#include "ortune/tune.h"

namespace ortune::cli {

std::string report_text(const TuneReport& report);
Json report_document(const TuneReport& report);

}  // namespace ortune::cli
