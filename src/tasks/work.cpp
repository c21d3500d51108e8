// The typed task options of the public workflows, as options by name.

#include "schema/table.h"
#include "tasks/classify/options.h"
#include "tasks/embed/options.h"
#include "tasks/list.h"
#include "tasks/rerank/options.h"
#include "tasks/transcribe/options.h"

namespace ortune {
namespace {

template <class Options>
Work typed_work(const Options& options) {
  const OptionValues values = OptionValues::of(options.embed)
                                  .over(OptionValues::of(options.classify))
                                  .over(OptionValues::of(options.transcribe))
                                  .over(OptionValues::of(RerankTaskOptions{{}, options.query}));
  Work work;
  work.request = {.name = options.task, .options = values};
  work.inputs = {options.texts, options.calls, options.images, options.clips};
  return work;
}

}  // namespace

Work work_of(const TuneOptions& options) {
  Work work = typed_work(options);
  work.inputs.true_labels = options.true_labels;
  return work;
}

Work work_of(const ExplainOptions& options) { return typed_work(options); }

OptionRows work_rows(const TuneOptions& options) {
  const TuneOptions& o = options;
  return unnamed(o.texts, o.calls, o.images, o.clips, o.true_labels, o.task, o.query, o.embed,
                 o.classify, o.transcribe);
}

OptionValues decoder_option(const std::string& decoder) {
  return OptionValues::of(TranscribeOptions{.decoder = decoder});
}

}  // namespace ortune
