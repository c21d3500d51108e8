#pragma once

#include "ortune/transcriber.h"

namespace ortune {

/// A segment as subtitles of at most two lines, which a newline separates. One that has no words,
/// or is short enough, is not cut.
std::vector<Segment> cues_of(const Segment& segment);

}  // namespace ortune
