#include "store/verdicts.h"

#include "base/files.h"
#include "store/cache_slot.h"
#include "store/store.h"

namespace ortune {

std::string kept_verdict(const Context& context, const std::string& key,
                         const std::function<std::string()>& check) {
  constexpr std::string_view kPassed = "passed";
  if (context.options().home.empty()) return check();
  const fs::path file = checks_folder(context) / key;
  if (const std::string kept = is_file(file) ? read_file(file) : ""; !kept.empty()) {
    return kept == kPassed ? "" : kept;
  }
  std::string failure = check();
  try_or_log(context, [&] {
    make_folder(file.parent_path());
    write_file(file, failure.empty() ? kPassed : failure);
  });
  return failure;
}

}  // namespace ortune
