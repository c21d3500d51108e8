#include "graph/passes/match.h"

#include <algorithm>
#include <numeric>

namespace ortune {
namespace {

/// Arithmetic has attributes only before opset 7, where it broadcasts by other rules.
bool is_binary(const Node* node, std::string_view op) {
  return node != nullptr && node->is(op) && node->inputs.size() == 2 && node->attributes.empty();
}

}  // namespace

std::optional<double> Matcher::number(const std::string& value) const {
  const auto tensor = editor.constant(value, DataType::float32);
  if (!tensor || tensor->size() != 1) return std::nullopt;
  return tensor->data<float>()[0];
}

std::optional<Matcher::Scaled> Matcher::with_number(const Node* node, std::string_view op) const {
  if (!is_binary(node, op)) return std::nullopt;
  for (std::size_t i = 0; i < (op == "Add" || op == "Mul" ? 2U : 1U); ++i) {
    const std::string& value = node->inputs[i];
    const std::string& constant = node->inputs[1 - i];
    const std::int64_t rank = facts[constant].rank();
    const auto found = number(constant);
    if (found && (rank == 0 || (rank > 0 && rank <= facts[value].rank()))) {
      return Scaled{value, *found};
    }
  }
  return std::nullopt;
}

std::optional<Matcher::Scaled> Matcher::scaling(const Node* node) const {
  const auto division = with_number(node, "Div");
  if (!division || division->number == 0) return with_number(node, "Mul");
  return Scaled{division->value, 1 / division->number};
}

std::optional<Matcher::Biased> Matcher::with_vector(const Node* node, std::string_view op) const {
  if (!is_binary(node, op)) return std::nullopt;
  for (std::size_t i = 0; i < 2; ++i) {
    const std::string& value = node->inputs[i];
    const auto vector = editor.constant(node->inputs[1 - i], DataType::float32);
    if (vector && vector->size() > 0 && vector->shape() == Shape{facts[value].width()}) {
      return Biased{value, node->inputs[1 - i], *vector};
    }
  }
  return std::nullopt;
}

std::optional<Tensor> Matcher::weights(const Node* node) const {
  if (!is_binary(node, "MatMul")) return std::nullopt;
  const auto matrix = editor.constant(node->input("weights"), DataType::float32, 2);
  return matrix && matrix->size() > 0 ? matrix : std::nullopt;
}

Node* Matcher::nan_replacement(const std::string& value) const {
  const std::vector<Node*> users = editor.consumers(value);
  if (users.size() != 2 || editor.is_output(value)) return nullptr;
  const Node* test = users[users[0]->is("IsNaN") ? 0 : 1];
  Node* where = test->is("IsNaN") ? editor.sole_consumer(test->output()) : nullptr;
  return where != nullptr && where->is("Where") && where->input("if_false") == value ? where
                                                                                     : nullptr;
}

Node* Matcher::reader(const std::string& value) const {
  std::vector<Node*> users = editor.consumers(value);
  std::erase_if(users, [](const Node* user) { return user->is("Shape"); });
  return users.size() == 1 && !editor.is_output(value) ? users[0] : nullptr;
}

bool Matcher::is_last_axis(std::int64_t axis, const std::string& value) const {
  return axis == -1 || (axis >= 0 && axis == facts[value].rank() - 1);
}

void for_each_node(Document& document, const std::function<void(Matcher&, Node&)>& rewrite) {
  edit(document, [&](Editor& editor) {
    Matcher match(editor);
    for (Node* node : editor.nodes()) rewrite(match, *node);
  });
}

void MatchResult::add_to(FusionReport& report, const std::string& value) const {
  if (matched) ++report.matched;
  if (reason.empty()) return;
  const auto known = std::ranges::find(report.missed, reason, &FusionMiss::reason);
  (known != report.missed.end() ? *known : report.missed.emplace_back(FusionMiss{reason}))
      .values.push_back(value);
}

void add_report(std::vector<FusionReport>& reports, const FusionReport& report) {
  auto same = std::ranges::find(reports, report.pattern, &FusionReport::pattern);
  if (same == reports.end()) same = reports.insert(same, {.pattern = report.pattern});
  same->matched += report.matched;
  for (const auto& [reason, values] : report.missed) {
    for (const std::string& value : values) MatchResult::miss(reason).add_to(*same, value);
  }
}

void try_each_node(const Editor& editor, FusionReport& report,
                   const std::function<MatchResult(Node&)>& attempt) {
  for (Node* node : editor.nodes()) attempt(*node).add_to(report, node->output());
}

FusionReport try_each_node(Document& document, const char* pattern,
                           const std::function<MatchResult(Matcher&, Node&)>& attempt) {
  FusionReport report{.pattern = pattern};
  for_each_node(document, [&](Matcher& match, Node& node) {
    attempt(match, node).add_to(report, node.output());
  });
  return report;
}

std::string NodeBuilder::add(Node node) const {
  const std::string hint = prefix + "/" + node.op;
  return editor.add(hint, std::move(node));
}

std::string NodeBuilder::add(const std::string& op, std::vector<std::string> inputs,
                             Attributes attributes) const {
  return add({.op = op, .inputs = std::move(inputs), .attributes = std::move(attributes)});
}

std::string NodeBuilder::along(const std::string& op, const std::string& input,
                               std::int64_t axis) const {
  const std::int64_t axes_are_an_input = op.starts_with("Reduce") && op != "ReduceSum" ? 18 : 13;
  return editor.document().opset() < axes_are_an_input ? add(op, {input}, {{"axes", Ints{axis}}})
                                                       : add(op, {input, list({axis})});
}

std::string NodeBuilder::constant(Tensor tensor) const {
  return editor.add_constant(prefix + "/constant", std::move(tensor));
}

Node cast_node(const std::string& value, DataType type) {
  return {.op = "Cast", .inputs = {value}, .attributes = {{"to", static_cast<std::int64_t>(type)}}};
}

Node moving_channels(const std::string& value, std::int64_t rank, bool to_last) {
  Ints order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + 1, to_last ? order.begin() + 2 : order.end() - 1, order.end());
  return {.op = "Transpose", .inputs = {value}, .attributes = {{"perm", order}}};
}

bool moves_channels(const Node* node, std::int64_t rank, bool to_last) {
  return node != nullptr && node->is("Transpose") &&
         permutation_of(*node, rank) == permutation_of(moving_channels("", rank, to_last), rank);
}

const std::string& other_input(const Node& node, const std::string& known) {
  return node.input(node.input(0) == known ? 1 : 0);
}

}  // namespace ortune
