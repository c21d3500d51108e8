#include "runtimes/plans_only.h"

#include "base/files.h"
#include "runtimes/installed.h"

namespace ortune {
namespace {

fs::path plans_only_mark(const Context& context, const RuntimeBuild& build) {
  return hidden_sibling(folder_of(context, build), ".plans-only");
}

}  // namespace

bool is_for_plans_only(const Context& context, const RuntimeBuild& build) {
  return !context.options().home.empty() && is_file(plans_only_mark(context, build));
}

void set_for_plans_only(const Context& context, const RuntimeBuild& build, bool only) {
  if (only) {
    write_file(plans_only_mark(context, build), "");
  } else if (is_for_plans_only(context, build)) {
    discard(plans_only_mark(context, build));
  }
}

}  // namespace ortune
