#include "session/profile.h"

#include <utility>

#include "base/json.h"
#include "ortune/error.h"
#include "providers/list.h"

namespace ortune {

std::vector<std::vector<NodeRun>> parse_profile(std::string_view text) try {
  constexpr std::string_view kSuffix = "_kernel_time";
  std::vector<std::vector<NodeRun>> calls;
  std::vector<NodeRun> nodes;
  // An event is written when it ends, so a call's own follows those of its nodes.
  for (const Json& event : parse_json(text)) {
    const std::string name = event.value("name", "");
    if (name == "model_run") calls.push_back(std::exchange(nodes, {}));
    if (member(event, "cat") != "Node" || !name.ends_with(kSuffix)) continue;
    const Json& details = event.at("args");
    nodes.push_back({.name = name.substr(0, name.size() - kSuffix.size()),
                     .op = details.value("op_name", ""),
                     .provider = provider_named(details.value("provider", "")),
                     .seconds = event.at("dur").get<double>() / 1e6});
  }
  return calls;
} catch (const Json::exception& error) {
  throw Error(
      ErrorCode::runtime, "cannot read ONNX Runtime's profile", explain(error),
      "check that TMPDIR has room; a node whose name has a quote in it spoils the file too");
}

}  // namespace ortune
