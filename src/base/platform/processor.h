#pragma once

namespace ortune::platform {

/// The 256-bit VNNI of Alder Lake and Zen 5, which the packaged cpuinfo library does not know.
bool has_avx_vnni();

}  // namespace ortune::platform
