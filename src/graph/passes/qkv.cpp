#include "graph/passes/qkv.h"

#include <map>
#include <set>

#include "base/copy.h"
#include "graph/passes/match.h"
#include "graph/passes/passes.h"

namespace ortune {
namespace {

class Merger {
 public:
  explicit Merger(Editor& editor) : editor_(editor), match_(editor) {}

  MatchResult merge_at(const Node& first) {
    const std::string& input = first.input();
    if (!match_.weights(&first) || !seen_.insert(input).second) return {};
    std::vector<Node*> nodes;
    std::vector<Tensor> matrices;
    std::vector<std::string> names;
    Ints widths;
    Node split{.op = "Split", .attributes = {{"axis", std::int64_t{-1}}}};
    for (Node* node : editor_.consumers(input)) {
      const auto matrix = match_.weights(node);
      if (!matrix || node->input() != input) continue;
      if (!nodes.empty() && matrix->shape()[0] != matrices[0].shape()[0]) return {};
      nodes.push_back(node);
      matrices.push_back(*matrix);
      names.push_back(node->input(1));
      widths.push_back(matrix->shape()[1]);
      split.outputs.push_back(node->output());
    }
    if (nodes.size() != 3) return {};

    const std::string hint = first.output() + "/qkv";
    std::string& joined = joined_[names];  // Layers that share their weights go on doing so.
    if (joined.empty()) {
      joined = editor_.add_constant(hint + "/weights", side_by_side(matrices));
    }
    for (Node* node : nodes) editor_.remove(*node);
    split.inputs = {editor_.add(hint, {.op = "MatMul", .inputs = {input, joined}})};
    constexpr std::int64_t kSizesAreAnInput = 13;
    if (editor_.document().opset() >= kSizesAreAnInput) {
      split.inputs.push_back(editor_.add_constant(hint + "/widths", tensor_of(widths)));
    } else {
      split.attributes["split"] = widths;
    }
    editor_.add(std::move(split));
    return MatchResult::hit();
  }

 private:
  Editor& editor_;
  Matcher match_;
  std::set<std::string> seen_;
  std::map<std::vector<std::string>, std::string> joined_;
};

}  // namespace

Tensor side_by_side(const std::vector<Tensor>& matrices) {
  std::int64_t columns = 0;
  for (const Tensor& matrix : matrices) columns += matrix.shape()[1];
  const std::int64_t rows = matrices[0].shape()[0];
  Tensor joined(DataType::float32, {rows, columns});
  auto out = joined.mutable_bytes().begin();
  for (std::int64_t row = 0; row < rows; ++row) {
    for (const Tensor& matrix : matrices) {
      out = copy_block(matrix.rows(row, 1).bytes(), out);
    }
  }
  return joined;
}

FusionReport merge_projections(Document& document) {
  constexpr std::int64_t kNegativeAxes = 11;
  FusionReport report{.pattern = "qkv"};
  if (document.opset() < kNegativeAxes) return report;
  edit(document, [&](Editor& editor) {
    Merger merger(editor);
    try_each_node(editor, report, [&](const Node& node) { return merger.merge_at(node); });
  });
  return report;
}

}  // namespace ortune
