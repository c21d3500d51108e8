#include "runtimes/detector_files.h"

#include <fmt/format.h>

#include "base/files.h"
#include "base/platform/system.h"
#include "base/worker_client.h"
#include "ortune/error.h"
#include "store/file_hashes.h"
#include "store/store.h"

namespace ortune {

fs::path detector_folder(const Context& context) {
  return store_root(context) / "detectors" /
         fmt::format("{}-{}", kDetectorPackage, kDetectorVersion);
}

bool has_intact_detector(const fs::path& folder) {
  return is_file(folder / kDetectorGraph) && is_file(folder / kDetectorChecksum) &&
         read_file(folder / kDetectorChecksum) == hash_files({folder / kDetectorGraph});
}

fs::path detector_file(const Context& context, const std::string& wanted) {
  std::string name = wanted.empty() ? platform::get_variable("ORTUNE_VAD").value_or("") : wanted;
  if (name == "none") return {};
  if (!name.empty()) return {std::move(name)};
  if (const fs::path& bundle = context.options().bundle; !bundle.empty()) {
    const fs::path folder = bundle / kBundledDetector;
    if (!is_folder(folder)) return {};
    if (has_intact_detector(folder)) return folder / kDetectorGraph;
    throw Error(ErrorCode::integrity, fmt::format("the bundle `{}` is damaged", bundle.string()),
                "its voice detector has changed", "copy the bundle again");
  }
  const fs::path folder = detector_folder(context);
  if (!has_intact_detector(folder)) WorkerClient(context).call(kInstallDetector, {});
  return folder / kDetectorGraph;
}

}  // namespace ortune
