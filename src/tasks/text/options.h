#pragma once

#include "schema/table.h"

namespace ortune {

/// The rows that every task of texts has.
template <class Options>
OptionRows text_rows(const Options& o) {
  using namespace mark;
  return joined({
      option(o.max_tokens, {.name = "max_tokens",
                            .help = "Cut longer texts here, special tokens included",
                            .marks = kToml | kPlanKey,
                            .least = 1}),
      option(o.truncate,
             {"truncate", "Cut a text that is too long (the default), or else refuse it",
              kToml | kPerCall}),
      option(o.force_batching,
             {"force_batching", "Batch even if that changes this model's results", kToml}),
  });
}

}  // namespace ortune
