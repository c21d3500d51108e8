// Only the changes between opsets 7 and 20 that alter a node's form or meaning are here. The others
// add types, attributes or inputs whose defaults keep the old meaning.

#include <algorithm>

#include "graph/passes/match.h"
#include "graph/portable/steps.h"

namespace ortune {
namespace {

class OpsetRaiser {
 public:
  OpsetRaiser(Matcher& match, Node& node, std::int64_t from, std::int64_t to)
      : match_(match), node_(node), from_(from), to_(to) {}

  bool raise() {
    // Another domain may hold the model's own functions, which have opsets of their own.
    if (!node_.domain.empty()) return node_.domain == kMicrosoft || node_.domain == "ai.onnx.ml";
    if (!is_convertible()) return false;
    move_attributes();
    set_defaults();
    return true;
  }

 private:
  [[nodiscard]] bool passes(std::int64_t version,
                            std::initializer_list<std::string_view> ops) const {
    return from_ < version && version <= to_ && node_.is_any(ops);
  }

  [[nodiscard]] bool is_convertible() const {
    if (passes(9, {"Scan"}) || passes(10, {"Upsample", "TopK"}) ||
        passes(11, {"Resize", "Scatter"}) || passes(20, {"DFT"})) {
      return false;
    }
    if (passes(10, {"Dropout"})) return !match_.editor.is_needed(node_.output(1));
    if (passes(14, {"BatchNormalization"})) {
      return node_.outputs.size() == 1 && node_.integer("spatial", 1) == 1;
    }
    // Before 13, they work on all axes from `axis` on, as if those were one.
    if (passes(13, {"Softmax", "LogSoftmax", "Hardmax"})) {
      return match_.is_last_axis(node_.integer("axis", 1), node_.input());
    }
    if (passes(11, {"Clip", "Pad"})) return match_.facts[node_.input()].type == DataType::float32;
    return !passes(13, {"Resize"}) ||
           node_.text("coordinate_transformation_mode", "") != "tf_half_pixel_for_nn";
  }

  void to_input(const std::string& attribute, std::size_t position) {
    Editor& editor = match_.editor;
    const std::string hint = node_.output() + "/" + attribute;
    if (const auto* list = node_.find<Ints>(attribute); list != nullptr && !list->empty()) {
      editor.set_input(node_, position, editor.add_constant(hint, tensor_of(*list)));
    } else if (const auto* number = node_.find<float>(attribute)) {
      editor.set_input(node_, position, editor.add_constant(hint, scalar_of(*number)));
    }
    node_.attributes.erase(attribute);
  }

  void to_inputs(std::initializer_list<const char*> attributes) {
    for (std::size_t position = 1; const char* each : attributes) to_input(each, position++);
  }

  void move_attributes() {
    if (passes(10, {"Slice"})) to_inputs({"starts", "ends", "axes"});
    if (passes(11, {"Clip"})) to_inputs({"min", "max"});
    if (passes(11, {"Pad"})) to_inputs({"pads", "value"});
    if (passes(12, {"Dropout"})) to_inputs({"ratio"});
    if (passes(13, {"Split"})) to_inputs({"split"});
    if (passes(13, {"ReduceSum", "Squeeze", "Unsqueeze"}) ||
        passes(18, {"ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceMax",
                    "ReduceMean", "ReduceMin", "ReduceProd", "ReduceSumSquare"})) {
      to_inputs({"axes"});
    }
  }

  void set_defaults() {
    Attributes& attributes = node_.attributes;
    if (passes(9, {"BatchNormalization"})) attributes.erase("spatial");
    if (passes(13, {"Softmax", "LogSoftmax", "Hardmax"})) attributes["axis"] = std::int64_t{-1};
    for (const std::size_t position : {1, 2}) {  // An unused operand had to be an empty tensor.
      const auto operand =
          passes(13, {"Resize"}) ? match_.editor.constant(node_.input(position)) : std::nullopt;
      if (operand && operand->size() == 0) match_.editor.set_input(node_, position, "");
    }
    if (passes(16, {"RoiAlign"})) {
      attributes["coordinate_transformation_mode"] = std::string("output_half_pixel");
    }
    if (passes(18, {"Split"}) && node_.input(1).empty()) {
      attributes["num_outputs"] = static_cast<std::int64_t>(node_.outputs.size());
    }
    if (const std::string mode = node_.text("mode", "");
        passes(20, {"GridSample"}) && mode.starts_with("bi")) {
      attributes["mode"] = mode.substr(2);
    }
  }

  Matcher& match_;
  Node& node_;
  std::int64_t from_;
  std::int64_t to_;
};

}  // namespace

bool raise_opset(Document& document, std::int64_t target) {
  constexpr std::int64_t kOldest = 7;  // Earlier arithmetic broadcasts by other rules.
  const std::int64_t from = document.opset();
  if (from >= target || from < kOldest) return from >= target;
  Document raised = document;
  bool converted = true;
  for_each_node(raised, [&](Matcher& match, Node& node) {
    converted = converted && OpsetRaiser(match, node, from, target).raise();
  });
  if (!converted) return false;
  constexpr std::int64_t kNeedsIr9 = 19;
  raised.opsets[""] = target;
  raised.ir_version = std::max<std::int64_t>(raised.ir_version, target >= kNeedsIr9 ? 9 : 8);
  document = std::move(raised);
  return true;
}

}  // namespace ortune
