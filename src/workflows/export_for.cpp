#include "workflows/export_for.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/named.h"
#include "base/strings.h"
#include "graph/rewrites.h"
#include "measure/graph_work.h"
#include "models/model_files.h"
#include "ortune/error.h"
#include "pipeline/rows.h"
#include "plan/ranges.h"
#include "plan/recipe.h"
#include "tune/precision/offers.h"
#include "tune/recipes.h"

namespace ortune {
namespace {

/// Calibration holds all of a call's values at once, so a long call gives a few short pieces.
std::vector<Tensors> in_pieces(const GraphInfo& graph, const Tensors& call) {
  constexpr std::size_t kPieces = 16;
  constexpr std::size_t kRows = 4;
  const std::size_t rows = batch_rows(graph, call);
  if (rows <= kRows) return {call};
  const std::size_t count = std::min(kPieces, rows / kRows);
  std::vector<Tensors> pieces(count);
  for (std::size_t i = 0; i < count; ++i) {
    pieces[i] = slice_inputs(graph, call, i * (rows / count), kRows);
  }
  return pieces;
}

class ProviderExport {
 public:
  ProviderExport(const Context& context, const Runtime& runtime, const Model& model,
                 const Work& work, const ExportOptions& options)
      : context_(context),
        runtime_(runtime),
        inputs_(work.inputs),
        options_(options),
        provider_(ProviderChoice::parse(options.provider)),
        task_(open_for_export(model, work)),
        // A task may run only a part of the graph that was named, or another one beside it.
        made_{task_->modules().size() == 1 ? task_->model() : model} {}

  GraphForProvider make() && {
    const Part part = own_part();
    choose_rewrites(part);
    const GraphUse use = task_->use();
    ShapeRanges ranges = options_.session.ranges;
    if (provider_.spec->fixed_shapes && !part.steps) choose_sizes(ranges);
    calibrate(part);
    if (part.padded) promise(use.promises);
    const bool had_head = ModelAccess::head(made_.model).has_value();
    if (provider_.is_accelerator()) made_.model = use.for_device(made_.model);
    if (ModelAccess::head(made_.model)) note_head(had_head);
    // Last, since calibrated rewrites name the values of the graph that they were calibrated on.
    if (const auto fix = fixing(made_.model, ranges)) {
      made_.rewrites.insert(made_.rewrites.end(), {*fix, {"fold"}});
    }
    return std::move(made_);
  }

 private:
  [[nodiscard]] std::shared_ptr<const Task> open_for_export(const Model& model,
                                                            const Work& work) const {
    TaskRequest request = work.request;
    request.inputs = work.inputs.kinds();
    // Real inputs need not have the sizes that the file will, since those are fixed last.
    request.ranges = is_generated() ? options_.session.ranges : ShapeRanges();
    return open_task(context_, model, request);
  }

  [[nodiscard]] bool is_generated() const { return inputs_.kinds().empty(); }

  [[nodiscard]] Part own_part() const {
    const std::vector<Module> modules = task_->modules();
    const auto own = std::ranges::find_if(
        modules, [&](const Module& each) { return each.model.module() == made_.model.module(); });
    const std::vector<Part> parts = parts_of(*task_);
    Part part = *std::ranges::find(parts, (own == modules.end() ? modules.front() : *own).role,
                                   &Part::module);
    part.graph = made_.model.info();
    part.module.clear();
    return part;
  }

  void choose_rewrites(const Part& part) {
    std::vector<Rewrite>& rewrites = made_.rewrites;
    const std::vector<Rewrite> all = provider_.spec->recipe.empty()
                                         ? std::vector<Rewrite>{{kFuseRewrite}}
                                         : recipe_of(*provider_.spec);
    rewrites = provider_.spec->recipe.empty()
                   ? exact_rewrites({part}, {.providers = {provider_.text()}})
                   : recipe_for(part, *provider_.spec);
    for (const std::string& name : options_.without) {
      if (find_named(all, name) == nullptr) {
        throw Error(
            ErrorCode::invalid_argument, fmt::format("cannot leave out `{}`", name),
            fmt::format("the recipe for `{}` is {}", provider_.spec->name, describe(Recipe{all})),
            "name one of those steps");
      }
      std::erase_if(rewrites, [&](const Rewrite& each) { return each.name == name; });
    }
  }

  /// The graph's inputs for a sample of the items, each by itself.
  const std::vector<Tensors>& feeds() {
    constexpr std::size_t kMostItems = 32;
    constexpr std::size_t kMostClips = 4;
    constexpr std::size_t kGenerated = 8;
    if (!feeds_.empty()) return feeds_;
    const std::size_t most = task_->spec().batching == Batching::steps ? kMostClips : kMostItems;
    const std::size_t stride = std::max<std::size_t>(1, inputs_.texts.size() / most);
    std::vector<Item> items;
    const ItemSource source = inputs_.items();
    const std::optional<Item> first = source();
    std::size_t read = 0;
    for (auto item = first; item && items.size() < most; item = source()) {
      if (read++ % stride != 0) continue;
      std::ranges::move(task_->for_trials(*item, first.value()), std::back_inserter(items));
    }
    if (is_generated()) items = task_->generate(std::min(most, kGenerated));
    if (items.empty()) {
      throw Error(ErrorCode::invalid_input, "there are no inputs", "none of them could be read",
                  "pass some, or leave out `--inputs`");
    }
    for (const Item& item : first_few(items, most)) {
      if (feeds_.size() >= most) break;
      std::ranges::move(in_pieces(made_.model.info(), task_->feed(made_.model, {&item, 1})),
                        std::back_inserter(feeds_));
    }
    return feeds_;
  }

  /// The size that an axis has for every input; 0 if they differ, or say nothing of real ones.
  std::int64_t size_in_feeds(const std::string& input, std::size_t axis) {
    const Batching batching = task_->spec().batching;
    if (batching == Batching::tokens || (batching == Batching::rows && is_generated())) return 0;
    std::set<std::int64_t> sizes;
    for (const Tensors& feed : feeds()) {
      const NamedTensor* given = find_named(feed, input);
      sizes.insert(given != nullptr ? given->tensor.shape().at(axis) : 0);
    }
    return sizes.size() == 1 ? *sizes.begin() : 0;
  }

  /// Gives each named dimension one size: its usual one if it has a range, 1 for the batch, and
  /// else what the task's inputs always have.
  void choose_sizes(ShapeRanges& ranges) {
    const GraphInfo& graph = made_.model.info();
    ranges = {.dims = Ranges::resolve(graph, ranges).dims};
    std::vector<std::string> chosen;
    for (const ValueInfo& input : graph.inputs) {
      const std::vector<Dimension> axes = input.shape.value_or(std::vector<Dimension>());
      for (std::size_t i = 0; i < axes.size(); ++i) {
        const std::string& name = axes[i].name;
        if (axes[i].size || input.optional) continue;
        const auto known = ranges.dims.find(name);
        if (known != ranges.dims.end() && known->second.min == known->second.max) continue;
        std::int64_t size = known != ranges.dims.end() ? known->second.opt : 1;
        if (known == ranges.dims.end() && i > 0) size = size_in_feeds(input.name, i);
        if (name.empty() || size == 0) reject_open(input, name);
        ranges.dims[name] = {size, size, size};
        chosen.push_back(fmt::format("`{}` is {}", name, size));
      }
    }
    if (chosen.empty()) return;
    made_.notes.push_back(fmt::format("{} wants fixed shapes, so {}. `--dim` sets other sizes.",
                                      provider_.spec->title, fmt::join(chosen, ", ")));
  }

  [[noreturn]] void reject_open(const ValueInfo& input, const std::string& name) const {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("{} wants fixed shapes", provider_.spec->title),
                name.empty() ? fmt::format("a dimension of {} has no size or name", describe(input))
                             : fmt::format("the dimension `{}` has no size", name),
                name.empty() ? "export the model with named or fixed dimensions"
                             : fmt::format("add `--dim {}=SIZE`", name));
  }

  void calibrate(const Part& part) {
    std::vector<Rewrite>& rewrites = made_.rewrites;
    const auto step = std::ranges::find_if(
        rewrites, [](const Rewrite& each) { return find_rewrite(each.name).calibrate != nullptr; });
    if (step == rewrites.end()) return;
    // A decoder computes inside branches, and random tensors say nothing of real values' range.
    const bool blind = part.steps || (is_generated() && task_->spec().batching == Batching::rows);
    std::string how = part.steps ? "cannot be calibrated in a decoder"
                                 : "was not calibrated, so nothing guards against overflow; "
                                   "`--inputs` does";
    if (!blind) {
      const Candidate candidate{.library = runtime_.path().string(),
                                .providers = {provider_.text()},
                                .rewrites = {rewrites.begin(), step + 1}};
      step->parameters =
          calibrate_here(context_, {.model = made_.model, .candidate = candidate, .feeds = feeds()})
              .parameters;
      how = is_generated() ? "was calibrated on generated inputs; `--inputs` takes real ones"
                           : "was calibrated on a sample of the inputs";
    }
    made_.notes.push_back(fmt::format(
        "`{}` {}. Its accuracy has not been checked, which `ortune tune` does on the device.",
        step->name, how));
  }

  void promise(const Promises& promises) {
    const std::vector<Rewrite> promised = with_promises(made_.rewrites, promises);
    if (promised == made_.rewrites) return;
    made_.rewrites = promised;
    made_.notes.push_back(fmt::format(
        "The graph assumes that texts are padded on the right, so each row of `{}` must be ones "
        "and then zeros, and that any KV cache is empty.{}",
        promises.mask,
        promises.reads_padding ? "" : " Its results for padding are not the model's."));
  }

  void note_head(bool of_task) {
    const std::string& output = made_.model.info().outputs.at(0).name;
    made_.notes.push_back(
        of_task
            ? fmt::format("The graph gives only `{}`, which `{}` uses.", output, task_->spec().name)
            : fmt::format("The graph pools the tokens into `{}`. Any normalisation or `Dense` "
                          "module of the model comes after that, and is not in the file.",
                          output));
  }

  const Context& context_;
  const Runtime& runtime_;
  const RealInputs& inputs_;
  const ExportOptions& options_;
  ProviderChoice provider_;
  std::shared_ptr<const Task> task_;
  GraphForProvider made_;
  std::vector<Tensors> feeds_;
};

}  // namespace

GraphForProvider graph_for_provider(const Context& context, const Runtime& runtime,
                                    const Model& model, const Work& work,
                                    const ExportOptions& options) {
  return ProviderExport(context, runtime, model, work, options).make();
}

std::optional<Rewrite> fixing(const Model& model, const ShapeRanges& ranges) {
  Json sizes = Json::object();
  for (const auto& [name, range] : Ranges::resolve(model.info(), ranges).dims) {
    if (range.min == range.max) sizes[name] = range.min;
  }
  if (sizes.empty()) return std::nullopt;
  return Rewrite{.name = "fix_dims", .parameters = dump_json({{"dims", sizes}})};
}

}  // namespace ortune
