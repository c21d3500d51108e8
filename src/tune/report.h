#pragma once

#include "tune/stages.h"

namespace ortune {

/// The plans and the figures of a report. `identity` says what the plans are for. There must be a
/// best entry.
TuneReport report_on(Field& field, const Choices& choices, const Plan& identity);

}  // namespace ortune
