#include "tune/precision/offers.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/json.h"
#include "base/named.h"
#include "base/strings.h"
#include "graph/rewrites.h"
#include "kernels/select.h"
#include "plan/recipe.h"
#include "tune/recipes.h"

namespace ortune {
namespace {

bool runs(const ProviderSpec& provider, std::string_view rewrite) {
  return std::ranges::count(words_of(provider.rewrites), rewrite) > 0 ||
         std::ranges::count(recipe_of(provider), rewrite, &Rewrite::name) > 0;
}

bool is_lossy_step(const Rewrite& rewrite) { return is_lossy({rewrite}); }

std::int64_t count(const GraphInfo& graph, std::initializer_list<const char*> operators) {
  std::int64_t total = 0;
  for (const char* name : operators) {
    if (graph.operators.contains(name)) total += graph.operators.at(name);
  }
  return total;
}

bool is_quantised(const GraphInfo& graph) {
  return count(graph, {"DynamicQuantizeLinear", "com.microsoft::DynamicQuantizeMatMul"}) > 0;
}

bool can_fuse(const GraphInfo& graph, const ProviderSpec& provider) {
  return runs(provider, "fuse") && count(graph, {"MatMul", "Gemm", "MatMulInteger"}) > 1 &&
         count(graph, {"Softmax", "Erf", "Sqrt", "LayerNormalization"}) > 1;
}

/// Whether the candidate can have ortune's kernels for the part's convolutions.
bool takes_convolutions(const Part& part, const Candidate& candidate) {
  return kernels::has_fast_kernels() && !part.steps && count(part.graph, {"Conv"}) > 0 &&
         runs(*candidate.provider(part.module).spec, kKernelsRewrite) &&
         part.graph.precision == "float32";
}

/// The LSTMs that run one step in a call, and so are GEMMs.
std::int64_t count_lstm_steps(const Part& part) {
  return part.steps ? count(part.graph, {"LSTM"}) : 0;
}

/// Amdahl's law, for layers that become three times as fast.
double int8_gain(double share) { return 1 / (1 - share + (share / 3)); }

class Offering {
 public:
  Offering(const Candidate& exact, std::vector<Offer>& offers) : exact_(exact), offers_(offers) {}

  void add_own(const Part& part) {
    const GraphInfo& graph = part.graph;
    const std::int64_t products = count(graph, {"MatMul", "Gemm"}) + count_lstm_steps(part);
    const std::int64_t convolutions = count(graph, {"Conv"});
    if (is_quantised(graph)) {
      add(part, "per-token int8", {{"dequantize"}}, "int8");
      return;
    }
    if (graph.precision != "float32" || products + convolutions == 0) return;
    add_providers_recipe(part);
    constexpr double kLeastShare = 0.15;
    constexpr double kUsualShare = 0.8;
    const TimeShares shares = part.profile.value_or(
        products > convolutions ? TimeShares{kUsualShare, 0} : TimeShares{0, kUsualShare});
    const bool has_products = shares.products >= kLeastShare;
    if (shares.convolutions >= kLeastShare && takes_convolutions(part, exact_)) {
      add_convolutions(part, has_products,
                       int8_gain(shares.convolutions + (has_products ? shares.products : 0)));
    }
    if (has_products) add(part, "int8", {}, "int8", int8_gain(shares.products));
    if (shares.convolutions >= kLeastShare) {
      add(part, "static int8", {}, "static_int8", int8_gain(shares.convolutions));
    }
  }

  void add_weight_only(const Part& part) {
    const auto is_past = [](const ValueInfo& input) { return input.name.starts_with("past"); };
    if (part.graph.precision == "float32" && !is_quantised(part.graph) && !part.minor &&
        (part.steps || std::ranges::any_of(part.graph.inputs, is_past))) {
      add(part, "int8 weights", {}, "weight_only", kMinorGain);
    }
  }

  void add_shipped(const Part& part) {
    for (const auto& [module, precision] : part.variants) {
      const Rewrite other{kVariant, part.module, dump_json({{"module", module}})};
      const bool whole = precision == "fp32";
      if (whole) add(part, "int8 of " + module, {other}, "int8", kMinorGain);
      if (whole || (part.graph.precision == "float32" && runs(provider_of(part), precision))) {
        offers_.push_back({"shipped " + module, with({other}), false, {}, kMinorGain});
      }
    }
  }

  void add_options() {
    const std::vector<OptionChange> harmless = option_changes(exact_, false);
    for (const OptionChange& change : option_changes(exact_, true)) {
      if (std::ranges::count(harmless, change.key, &OptionChange::key) > 0) continue;
      offers_.push_back(
          {fmt::format("{}={}", change.key, change.value), with_option(with({}), change)});
    }
  }

 private:
  static constexpr double kMinorGain = 1.3;

  [[nodiscard]] Candidate with(std::vector<Rewrite> rewrites) const {
    Candidate candidate = exact_;
    candidate.rewrites = std::move(rewrites);
    return candidate;
  }

  [[nodiscard]] const ProviderSpec& provider_of(const Part& part) const {
    return *exact_.provider(part.module).spec;
  }

  void add(const Part& part, const std::string& name, std::vector<Rewrite> rewrites,
           const char* last, double likely_gain = Offer().likely_gain) {
    if (!runs(provider_of(part), last)) return;
    if (can_fuse(part.graph, provider_of(part))) rewrites.push_back({kFuseRewrite});
    if (count_lstm_steps(part) > 0 && provider_of(part).on_cpu) {
      rewrites.push_back({kLstmStepRewrite});
    }
    rewrites.push_back({last});
    // A minor part's gain shows only once the main graph is as fast as it gets.
    add_recipe(part, name, std::move(rewrites),
               part.minor ? std::min(likely_gain, kMinorGain + (likely_gain / 10)) : likely_gain);
  }

  void add_providers_recipe(const Part& part) {
    constexpr double kRecipeGain = 3;
    std::vector<Rewrite> rewrites = recipe_for(part, provider_of(part));
    const auto lossy = std::ranges::find_if(rewrites, is_lossy_step);
    if (lossy == rewrites.end()) return;
    const std::string name = lossy->name;
    add_recipe(part, name, std::move(rewrites), part.minor ? kMinorGain : kRecipeGain);
    offers_.back().is_recipe = true;
  }

  void add_convolutions(const Part& part, bool with_products, double likely_gain) {
    std::vector<Rewrite> rewrites{{kFuseRewrite}, {kInt8ConvRewrite}};
    if (with_products) rewrites.insert(rewrites.begin() + 1, {"int8"});
    add_recipe(part, with_products ? "int8 GEMMs and convolutions" : "int8 convolutions",
               std::move(rewrites), likely_gain);
  }

  void add_recipe(const Part& part, const std::string& name, std::vector<Rewrite> rewrites,
                  double likely_gain) {
    for (Rewrite& rewrite : rewrites) rewrite.module = part.module;
    // What a decoder computes lies inside branches and loops, where it cannot be observed.
    offers_.push_back({(part.module.empty() ? "" : part.module + " ") + name, with(rewrites),
                       !part.steps && rewrites.back().name != "weight_only",
                       kernels_after({rewrites.back()}, exact_), likely_gain});
    if (Offer& offer = offers_.back(); !offer.kernels.empty() &&
                                       find_named(rewrites, "int8") != nullptr &&
                                       kernels::chosen_kernels().int16_pays) {
      offer.for_kept = {{kInt16Rewrite, part.module}};
    }
  }

  const Candidate& exact_;
  std::vector<Offer>& offers_;
};

}  // namespace

bool Part::needs_profile() const {
  return !steps && graph.precision == "float32" && count(graph, {"Conv"}) > 0 &&
         count(graph, {"MatMul", "Gemm"}) > 1;
}

TimeShares shares_of(const CallProfile& call) {
  TimeShares shares;
  for (const NodeRun& node : call.nodes) {  // The runtime's fused forms have longer names.
    const double share = node.seconds / call.seconds;
    if (contains(node.op, "Conv")) shares.convolutions += share;
    if (contains_any(node.op, {"MatMul", "Gemm", "Attention"})) shares.products += share;
  }
  return shares;
}

std::vector<Part> parts_of(const Task& task) {
  std::vector<Part> parts;
  for (const Module& module : task.modules()) {
    if (const auto same = std::ranges::find(parts, module.role, &Part::module);
        same != parts.end()) {
      same->variants.clear();  // One file cannot stand in for several.
    } else {
      const std::vector<Variant> variants = variants_of(module.model);
      parts.push_back({module.role, module.model.info(), module.steps, variants, {}, module.minor});
    }
  }
  parts.back().padded = !task.use().promises.mask.empty();
  return parts;
}

std::vector<Rewrite> recipe_for(const Part& part, const ProviderSpec& provider) {
  const bool in_float32 = part.graph.precision == "float32" && !is_quantised(part.graph);
  std::vector<Rewrite> rewrites = recipe_of(provider, part.module);
  std::erase_if(rewrites, [&](const Rewrite& each) {
    // What an optional step gains depends on the padding, so without any it is not worth a race.
    return is_lossy_step(each) ? !in_float32
                               : !part.padded && is_optional_step(provider, each.name);
  });
  return rewrites;
}

std::vector<Rewrite> exact_rewrites(const std::vector<Part>& parts, const Candidate& candidate,
                                    bool for_kernels) {
  std::vector<Rewrite> rewrites;
  for (const Part& part : parts) {
    const ProviderSpec& provider = *candidate.provider(part.module).spec;
    // A recipe that fuses has nothing to gain where `fuse` finds nothing.
    const bool pays = !runs(provider, kFuseRewrite) || can_fuse(part.graph, provider) ||
                      (for_kernels && takes_convolutions(part, candidate));
    if (!pays || is_quantised(part.graph)) continue;
    std::vector<Rewrite> own = recipe_for(part, provider);
    std::erase_if(own, is_lossy_step);
    if (own.empty() && runs(provider, kFuseRewrite)) own = {{kFuseRewrite, part.module}};
    rewrites.insert(rewrites.end(), own.begin(), own.end());
  }
  return rewrites;
}

std::vector<Rewrite> kernels_after(const std::vector<Rewrite>& rewrites,
                                   const Candidate& candidate) {
  std::vector<Rewrite> added;
  if (!kernels::has_fast_kernels()) return added;
  for (const Rewrite& each : rewrites) {
    if (!runs(*candidate.provider(each.module).spec, kKernelsRewrite)) continue;
    if (each.name == kFuseRewrite || each.name == "int8" || each.name == kInt8ConvRewrite) {
      added.push_back({kKernelsRewrite, each.module});
    }
  }
  return added;
}

std::vector<Offer> offers_for(const std::vector<Part>& parts, const Candidate& exact) {
  std::vector<Offer> offers;
  Offering offering(exact, offers);
  offering.add_options();
  for (const Part& part : parts) offering.add_own(part);
  for (const Part& part : parts) offering.add_weight_only(part);
  for (const Part& part : parts) offering.add_shipped(part);
  return offers;
}

}  // namespace ortune
