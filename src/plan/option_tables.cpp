#include "plan/option_tables.h"

#include "base/setting_limits.h"
#include "plan/loading_rows.h"

namespace ortune {
namespace {

using mark::kToml;

/// Settings and Overrides have the same members.
template <class Options>
const Schema& settings_schema() {
  const auto count = [](std::string_view name, std::string_view help, int least, int most) {
    return OptionField{.name = name, .help = help, .marks = kToml, .least = least, .most = most};
  };
  static const Options o;
  static const Schema schema(
      "Settings (fixed, whatever a plan says)", &o,
      {option(o.threads, count("threads", "Threads in all", 1, kMostThreads)),
       option(o.streams, count("streams", "Batches in flight at once", 1, kMostThreads)),
       option(o.batch, count("batch", "The most inputs in a batch; 0 for any", 0, kLargestBatch)),
       option(o.batch_tokens,
              count("batch_tokens", "The most tokens in a batch", 1, kLargestBatch)),
       option(o.buckets, count("buckets", "Batch sizes that each get a session of fixed shape", 1,
                               kLargestBatch)),
       option(o.length_buckets,
              count("length_buckets", "Text lengths that each get a session of fixed shape", 1,
                    kLargestBatch)),
       option(o.assume_independent_rows,
              {"assume_independent_rows",
               "Cut, merge and pad rows even if the graph does not prove that safe", kToml}),
       option(o.optimization, {"optimization", "ONNX Runtime's graph optimisation level", kToml}),
       option(o.spinning, {"spinning", "Let idle threads spin", kToml}),
       option(o.lend_threads,
              {"lend_threads", "Let a batch use the threads of idle streams", kToml}),
       option(o.arena, {"arena", "Keep working memory between calls", kToml}),
       option(o.memory_pattern,
              {"memory_pattern", "Remember a memory layout for each shape", kToml})});
  return schema;
}

}  // namespace

template <>
const Schema& schema_of<Settings>() {
  return settings_schema<Settings>();
}

template <>
const Schema& schema_of<Overrides>() {
  return settings_schema<Overrides>();
}

template <>
const Schema& schema_of<ShapeRanges>() {
  static const ShapeRanges o;
  static const Schema schema(
      "Shapes (for profiles and warm-up; one size fixes a dimension)", &o,
      {option(o.dims, {.name = "dims",
                       .help = "The sizes of a named dimension",
                       .marks = kToml,
                       .flag = "--dim"}),
       option(o.shapes, {"shapes", "The shapes of inputs", kToml}),
       option(o.min_shapes, {"min_shapes", "The smallest shapes of inputs", kToml}),
       option(o.opt_shapes, {"opt_shapes", "The usual shapes of inputs", kToml}),
       option(o.max_shapes, {"max_shapes", "The largest shapes of inputs", kToml})});
  return schema;
}

template <>
const Schema& schema_of<Gate>() {
  using mark::kNoFlag;
  const auto share = [](std::string_view name, std::string_view help, unsigned marks = 0) {
    return OptionField{name, help, marks, OptionKind::share};
  };
  static const Gate o;
  static const Schema schema(
      "Gate (default: by the accuracy level)", &o,
      {option(o.max_relative_error,
              {"max_relative_error", "The largest L2 error of an exact plan (default: 1e-4)",
               kNoFlag}),
       option(o.output_errors,
              {"output_errors", "The largest L2 error of single outputs", kNoFlag}),
       option(o.min_invariance,
              share("min_invariance",
                    "The least cosine between an input alone and batched (default: 0.9999)")),
       option(o.min_cosine,
              share("min_cosine", "The least cosine of any embedding or output", kNoFlag)),
       option(o.output_cosines, {"output_cosines", "The least cosine of single outputs", kNoFlag}),
       option(o.min_mean_cosine, share("min_mean_cosine", "The least mean cosine of embeddings")),
       option(o.min_spearman,
              share("min_spearman", "The least rank correlation of documents' scores")),
       option(o.min_top1, share("min_top1", "The share of inputs that must keep their class")),
       option(o.min_same_boxes,
              share("min_same_boxes", "The share of a detector's boxes that must stay the same")),
       option(o.max_word_error, share("max_word_error", "The share of words that may change")),
       option(o.max_accuracy_loss,
              share("max_accuracy_loss", "How far accuracy on labelled inputs may drop"))});
  return schema;
}

template <>
const Schema& schema_of<SessionOptions>() {
  static const SessionOptions o;
  static const Schema schema(
      "Loading", &o,
      {loading_rows(o),
       option(o.fallback,
              {"fallback", "If a provider cannot start, try the next, then the CPU", kToml}),
       option(o.goal, {"goal", "Which saved plan to use (default: the last tuned)", kToml}),
       option(o.accuracy, {"accuracy", "The loosest saved plan to use", kToml}),
       option(o.recipe, {.name = "rewrites",
                         .help = "Rewrite the graph in this way instead of the plan's",
                         .marks = mark::kNoFlag,
                         .flag = "--rewrite"}),
       option(o.lazy_buckets,
              {"lazy_buckets", "Compile each bucket when it is first needed", kToml})});
  return schema;
}

}  // namespace ortune
