#include "tasks/text/marks.h"

#include <algorithm>

namespace ortune {

void Marks::apply(EncodedText& text) const {
  TokenIds& ids = text.ids;
  if (marker) ids.insert(ids.begin() + (ids.empty() ? 0 : 1), *marker);
  text.filler = filled_length - std::min(filled_length, ids.size());
  ids.resize(ids.size() + text.filler, filler);
  text.attends_filler = attends_filler;
  text.skipped = skipped;
}

}  // namespace ortune
