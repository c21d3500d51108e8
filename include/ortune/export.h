#pragma once

/// Marks the public API. Every other symbol of the shared libraries is hidden.
#ifndef _WIN32
#define ORTUNE_API __attribute__((visibility("default")))
#elif defined(ORTUNE_BUILDING)
#define ORTUNE_API __declspec(dllexport)
#else
#define ORTUNE_API __declspec(dllimport)
#endif
