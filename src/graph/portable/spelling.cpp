#include "graph/portable/spelling.h"

#include <numeric>

namespace ortune {

std::string Spelling::number(double value, DataType of) const {
  if (of == DataType::undefined) of = type;
  if (of == DataType::float64) return constant(scalar_of(value));
  const std::string single = constant(scalar_of(static_cast<float>(value)));
  return of == DataType::float32 ? single : cast(single, of);  // `fold` computes it.
}

std::string Spelling::transposed(const std::string& value, std::int64_t rank) const {
  Ints order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[rank - 1], order[rank - 2]);
  return add("Transpose", {value}, {{"perm", order}});
}

std::string Spelling::positions(const std::string& value, std::int64_t axis) const {
  const auto index = [this](std::int64_t number) { return constant(scalar_of(number)); };
  return add("Range", {index(0), add("Gather", {add("Shape", {value}), index(axis)}), index(1)});
}

bool respell(Matcher& match, Node& node, Speller speller) {
  const Node old = node;
  const Spelling make(match, old);
  const std::string value = make.type == DataType::undefined ? "" : speller(make);
  if (value.empty()) return false;
  match.editor.replace(node, {.op = "Identity", .inputs = {value}, .outputs = {old.output()}});
  for (const auto& [name, equal] : make.further) {
    match.editor.add({.op = "Identity", .inputs = {equal}, .outputs = {name}});
  }
  return true;
}

void until_settled(Document& document, const std::function<bool(Matcher&)>& round) {
  constexpr int kMostRounds = 100;
  edit(document, [&](Editor& editor) {
    bool changed = true;
    for (int count = 0; changed && count < kMostRounds; ++count) {
      editor.tidy();
      Matcher match(editor);
      changed = round(match);
    }
  });
}

std::string spell_rms_norm(const Spelling& make) {
  const Node& node = make.node;
  if (!make.match.is_last_axis(node.integer("axis", -1), node.input()) ||
      make.editor.is_needed(node.output(1))) {
    return {};
  }
  constexpr DataType kWide = DataType::float32;  // The squares would overflow float16.
  const std::string x = make.cast(node.input(), kWide);
  const std::string mean =
      make.along("ReduceMean", make.add("Pow", {x, make.number(2, kWide)}), -1);
  const std::string root =
      make.add("Sqrt", {make.add("Add", {mean, make.number(node.real("epsilon", 1e-5F), kWide)})});
  const DataType scales = make.match.facts[node.input("scale")].type;
  return make.add("Mul", {make.cast(make.add("Div", {x, root}),
                                    scales == DataType::undefined ? make.type : scales),
                          node.input("scale")});
}

}  // namespace ortune
