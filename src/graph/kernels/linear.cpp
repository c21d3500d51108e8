// Turns linear layers into Linear and Dense nodes, with whatever follows that they can compute.

#include "graph/precision/linear.h"

#include <algorithm>
#include <list>
#include <set>

#include "graph/kernels/activation.h"
#include "graph/kernels/kernels.h"
#include "graph/kernels/layers.h"
#include "graph/kernels/views.h"
#include "graph/ops/operator.h"

namespace ortune {
namespace {

/// Takes in the biases and the factors that follow the layer.
void extend_affine(const Matcher& match, AffineLayer& layer) {
  const auto vector_of = [&](const Node& node) {
    const auto constant =
        match.editor.constant(other_input(node, layer.last->output()), DataType::float32, 1);
    const bool fits = constant && constant->size() == layer.bias.size() && node.attributes.empty();
    return fits ? constant->to_doubles() : std::vector<double>();
  };
  while (Node* next = match.editor.sole_consumer(layer.last->output())) {
    std::vector<double> added = next->is("Add") ? vector_of(*next) : std::vector<double>();
    std::vector<double> factors = next->is("Mul") ? vector_of(*next) : std::vector<double>();
    if (const auto scaled = match.scaling(next)) factors.assign(layer.bias.size(), scaled->number);
    if (added.empty() && factors.empty() && !next->is("Identity")) return;
    if (!std::ranges::all_of(factors, [](double each) { return std::isfinite(each); })) return;
    for (std::size_t j = 0; j < added.size(); ++j) layer.bias[j] += static_cast<float>(added[j]);
    for (std::size_t j = 0; j < factors.size(); ++j) {
      layer.scales[j] *= static_cast<float>(factors[j]);
      layer.bias[j] *= static_cast<float>(factors[j]);
    }
    layer.last = next;
  }
}

/// One node's work.
struct FusedGemm {
  std::vector<LayerPart> parts;
  std::size_t outputs = 0;
  Activated epilogue;
};

class GemmWriter {
 public:
  GemmWriter(Editor& editor, Premise premise, std::size_t panel, std::vector<FusionReport>& reports)
      : editor_(editor), match_(editor, premise), panel_(panel), reports_(reports) {}

  void add_int8(Node& node) {
    const auto product = match_int8(match_, node);
    if (!product || std::cmp_greater(product->weights.shape()[0], kMostDepth)) {
      report("linear",
             MatchResult::miss(product ? "it has over 65,536 inputs"
                                       : "the GEMM is not quantised by token, as `int8` does it"),
             node);
      return;
    }
    const auto scales = product->scales.data<float>();
    add({product->input,
         product->how,
         product->weights,
         {scales.begin(), scales.end()},
         std::vector<float>(scales.size()),
         &node});
  }

  void add_float32(const Linear& layer) {
    std::vector<float> bias(layer.outputs);
    if (!layer.bias().empty()) {
      const auto given = editor_.constant(layer.bias(), DataType::float32, 1);
      if (!given || given->size() != bias.size()) return;
      std::ranges::copy(given->data<float>(), bias.begin());
    }
    add({layer.node->input(), std::nullopt, layer.matrix(), std::vector<float>(layer.outputs, 1),
         std::move(bias), layer.node});
  }

  void write_all() {
    std::vector<FusedGemm> gemms;
    for (const AffineLayer& layer : layers_) gemms.push_back(gemm_for(layer));
    for (const FusedGemm& gemm : gemms) {
      if (!gated_.contains(gemm.parts[0].layer)) write(gemm);
    }
  }

 private:
  void add(AffineLayer layer) {
    extend_affine(match_, layer);
    layers_.push_back(std::move(layer));
  }

  void report(const char* pattern, const MatchResult& result, const Node& node) {
    result.add_to(reports_.emplace_back(FusionReport{.pattern = pattern}), node.output());
  }

  /// The Mul of an activation's result with a value that nothing else uses.
  [[nodiscard]] std::pair<Node*, std::string> gate_after(const Activated& activated) const {
    Node* product = editor_.sole_consumer(activated.last->output());
    if (product == nullptr || !product->is("Mul")) return {};
    const std::string& other = other_input(*product, activated.last->output());
    return {editor_.sole_consumer(other) == product ? product : nullptr, other};
  }

  /// One half of the layer's outputs is activated, and multiplies the other.
  [[nodiscard]] std::optional<FusedGemm> gated_by_half(const AffineLayer& layer) const {
    const std::string& whole = layer.last->output();
    const auto half = std::ssize(layer.bias) / 2;
    std::map<std::string, std::size_t> starts;
    for (const Node* user : editor_.consumers(whole)) {
      for (const std::string& part : user->outputs) {
        const auto cut = cut_of(match_, part);
        if (!cut || cut->count != half || cut->step != 1 ||
            !match_.is_last_axis(static_cast<std::int64_t>(cut->axis), whole)) {
          return std::nullopt;
        }
        starts[part] = cut->start;
      }
    }
    if (starts.size() != 2 || editor_.is_output(whole)) return std::nullopt;
    for (const auto& [part, start] : starts) {
      const auto activated = activation_after(match_, part);
      if (!activated) continue;
      if (const auto [product, other] = gate_after(*activated);
          product != nullptr && starts.contains(other)) {
        return FusedGemm{{{&layer, start}, {&layer, starts.at(other)}},
                         static_cast<std::size_t>(half),
                         {activated->kind, activated->slope, product}};
      }
    }
    return std::nullopt;
  }

  FusedGemm gemm_for(const AffineLayer& layer) {
    const auto activated = activation_after(match_, layer.last->output());
    FusedGemm gemm{
        {{&layer}}, layer.bias.size(), activated.value_or(Activated{.last = layer.last})};
    if (!activated) return gated_by_half(layer).value_or(gemm);
    const auto [product, other] = gate_after(*activated);
    for (const AffineLayer& partner : layers_) {
      if (product == nullptr || partner.last->output() != other || partner.input != layer.input ||
          partner.weights.shape() != layer.weights.shape()) {
        continue;
      }
      if (partner.int8 != layer.int8) {
        report("gate", MatchResult::miss("its two GEMMs are quantised in different ways"),
               *product);
        break;
      }
      gemm.parts.push_back({&partner});
      gemm.epilogue.last = product;
      gated_.insert(&partner);
    }
    return gemm;
  }

  /// Layers that quantise one value in one way share the node.
  const Node& quantise_for(const std::string& input, const Int8Input& how) {
    auto& known = quantised_[input];
    for (const auto& [other, node] : known) {
      if (other == how) return *node;
    }
    const NodeBuilder make{editor_, input};
    const Operands inputs{{"input", input},
                          {"smoothing", make.constant(tensor_of(how.smoothing))},
                          {"offset", make.constant(tensor_of(how.offset))}};
    const fused::Attributes attributes{
        .quantised_max = how.top, .quantised_zero_point = how.zero_point, .rotation = how.rotation};
    return *known
                .emplace_back(how, &editor_.add(fused_node(editor_, fused::kQuantise, inputs, {},
                                                           attributes)))
                .second;
  }

  /// Layers that share their weights go on doing so.
  std::string store_weights(const FusedGemm& gemm, const Tensor& packed, const NodeBuilder& make) {
    auto& same = stored_[gemm.parts[0].layer->weights.bytes().data()];
    if (same.first.empty() || !std::ranges::equal(same.second.bytes(), packed.bytes())) {
      same = {make.constant(packed), packed};
    }
    return same.first;
  }

  void write(const FusedGemm& gemm) {
    const AffineLayer& layer = *gemm.parts[0].layer;
    Node& last = *gemm.epilogue.last;
    const NodeBuilder make{editor_, last.output()};
    const PackedLayer packed = pack_layer(gemm.parts, gemm.outputs, panel_);
    Operands inputs{{"input", layer.input},
                    {"weights", store_weights(gemm, packed.weights, make)},
                    {"bias", make.constant(tensor_of(packed.bias))}};
    if (layer.int8) {
      const Node& quantise = quantise_for(layer.input, *layer.int8);
      inputs["input"] = quantise.output(fused::kQuantise.output("quantised"));
      inputs["input_scales"] = quantise.output(fused::kQuantise.output("scales"));
      inputs["weight_sums"] = make.constant(tensor_of(packed.sums));
      inputs["weight_scales"] = make.constant(tensor_of(packed.scales));
    }
    const fused::Attributes attributes{.columns = static_cast<std::int64_t>(gemm.outputs),
                                       .zero_point = layer.int8 ? layer.int8->zero_point : 0,
                                       .terms = packed.terms,
                                       .panel = static_cast<std::int64_t>(panel_),
                                       .activation = static_cast<std::int64_t>(gemm.epilogue.kind),
                                       .gated = std::ssize(gemm.parts) - 1,
                                       .slope = gemm.epilogue.slope};
    editor_.replace(last, fused_node(editor_, layer.int8 ? fused::kLinear : fused::kDense, inputs,
                                     {{"output", last.output()}}, attributes));
    report(layer.int8 ? "linear" : "dense", MatchResult::hit(), last);
    if (attributes.activation != 0) report("activation", MatchResult::hit(), last);
    if (attributes.gated != 0) report("gate", MatchResult::hit(), last);
  }

  Editor& editor_;
  Matcher match_;
  std::size_t panel_;
  std::vector<FusionReport>& reports_;
  std::list<AffineLayer> layers_;
  std::set<const AffineLayer*> gated_;  ///< Those that another layer's node computes.
  std::map<std::string, std::vector<std::pair<Int8Input, const Node*>>> quantised_;
  std::map<const void*, std::pair<std::string, Tensor>> stored_;
};

}  // namespace

std::vector<FusionReport> take_gemms(Editor& editor, Premise premise, std::size_t panel) {
  std::vector<FusionReport> reports;
  GemmWriter int8(editor, premise, panel, reports);
  for (Node* node : editor.nodes()) {
    if (node->is("MatMulIntegerToFloat", kMicrosoft)) int8.add_int8(*node);
  }
  int8.write_all();
  // Branches share their weights, and each would get a packed copy.
  if (editor.outer() != nullptr) return reports;
  editor.tidy();
  GemmWriter float32(editor, premise, panel, reports);
  for (const Linear& layer : find_linears(editor, 0)) float32.add_float32(layer);
  float32.write_all();
  return reports;
}

void merge_quantise(Editor& editor, Node& node) {
  if (!node.is(fused::kQuantise.name, kKernelDomain)) return;
  Node* source = editor.producer(node.input());
  const fused::Signature* op = source == nullptr ? nullptr : ops::of(*source).signature;
  if (op == nullptr || source->output() != node.input() || !fused::find(op->outputs, "quantised") ||
      source->attributes.contains("quantised_max")) {
    return;
  }
  Node merged = *source;
  if (editor.sole_consumer(node.input()) != nullptr) {
    merged.attributes["only_quantised"] = std::int64_t{1};
    std::erase_if(editor.graph().values,
                  [&](const Declaration& note) { return note.name == node.input(); });
  }
  for (const char* name : {"smoothing", "offset"}) {
    merged.inputs.at(op->input(name)) = node.input(name);
  }
  for (const char* name : {"quantised", "scales"}) {
    merged.outputs.at(op->output(name)) = node.output(fused::kQuantise.output(name));
  }
  merged.attributes.insert(node.attributes.begin(), node.attributes.end());
  editor.remove(node);
  editor.replace(*source, std::move(merged));
}

}  // namespace ortune
