#include "runtimes/locate.h"

#include <fmt/format.h>

#include "base/files.h"
#include "base/platform/system.h"
#include "base/strings.h"
#include "base/worker_client.h"
#include "ortune/error.h"
#include "runtimes/catalogue.h"
#include "store/requests.h"
#include "store/store.h"

namespace ortune {
namespace {

std::string id_of(const CatalogueEntry& entry) {
  return fmt::format("{}@{}", entry.flavour, entry.version);
}

const CatalogueEntry& find_entry(std::string_view spec) {
  std::string id(spec.empty() ? kDefaultFlavour : spec);
  if (id.find('@') == std::string::npos) id += fmt::format("@{}", kDefaultVersion);
  std::vector<std::string> known;
  for (const CatalogueEntry& entry : catalogue()) {
    if (entry.platform != platform::name()) continue;
    if (id_of(entry) == id) return entry;
    known.push_back(id_of(entry));
  }
  throw Error(ErrorCode::unsupported, fmt::format("there is no runtime `{}`", id),
              fmt::format("the catalogue for {} has {}", platform::name(), quoted_list(known)),
              "pass `--runtime` one of those, or the path of an ONNX Runtime library");
}

void install(const Context& context, const CatalogueEntry& entry, const fs::path& folder) {
  const std::string label = fmt::format("ONNX Runtime {}", id_of(entry));
  if (context.options().offline) {
    throw Error(ErrorCode::network, fmt::format("cannot fetch {}", label),
                "it is not in the store, and offline mode is on",
                "run once without `--offline` and ORTUNE_OFFLINE, or pass `--runtime` the path of "
                "an ONNX Runtime library");
  }
  const WheelRequest request{
      .requirement = fmt::format("{}=={}", entry.package, entry.version),
      .python = std::string(entry.python),
      .platform_tag = std::string(entry.platform_tag),
      .size = entry.size,
      .sha256 = std::string(entry.sha256),
      .members = {fmt::format("onnxruntime/capi/{}", entry.library), "onnxruntime/LICENSE",
                  "onnxruntime/ThirdPartyNotices.txt"},
      .destination = folder.string(),
      .label = label};
  WorkerClient(context).call(kFetchWheel, request);
}

}  // namespace

RuntimeFile locate_runtime(const Context& context, std::string_view spec) {
  if (spec.find('/') != std::string_view::npos || spec.starts_with("libonnxruntime")) {
    if (!is_file(spec)) {
      throw Error(ErrorCode::not_found, fmt::format("cannot find the runtime `{}`", spec),
                  "there is no such file", "pass the path of the libonnxruntime file itself");
    }
    return {.flavour = "custom", .library = fs::canonical(spec)};
  }
  const CatalogueEntry& entry = find_entry(spec);
  const fs::path folder = store_root(context) / "runtimes" / entry.platform / id_of(entry);
  if (!is_file(folder / entry.library)) install(context, entry, folder);
  return {.flavour = std::string(entry.flavour), .library = folder / entry.library};
}

}  // namespace ortune
