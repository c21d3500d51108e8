#pragma once

/// Marks the public API. Every other symbol of the shared libraries is hidden.
#define ORTUNE_API __attribute__((visibility("default")))
