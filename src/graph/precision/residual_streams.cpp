#include "graph/precision/residual_streams.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "graph/kernels/kernels.h"

namespace ortune {
namespace {

constexpr std::size_t kSkipNormSum = 3;

bool adds_up(const Node& node) { return node.is_any({"Add", "Sum"}) || is_skip_norm(node); }

const std::string& sum_of(const Node& node) {
  return node.output(is_skip_norm(node) ? kSkipNormSum : 0);
}

std::vector<std::size_t> terms_of(const Node& node) {
  if (is_skip_norm(node)) return {0, 1, node.position("input_bias")};
  std::vector<std::size_t> all(node.inputs.size());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

/// The nodes that add, and whose sum reaches nothing but norms and other such nodes.
std::set<const Node*> scalable_sums(const Editor& editor) {
  std::set<const Node*> found;
  const auto gives_statistics = [&](const Node& norm) {
    return editor.is_needed(norm.output(1)) || editor.is_needed(norm.output(2));
  };
  const std::vector<Node*> nodes = editor.nodes();
  for (const Node* node : std::views::reverse(nodes)) {
    if (!adds_up(*node) || gives_statistics(*node)) continue;
    const std::string& sum = sum_of(*node);
    const auto cancels_scale = [&](const Node* user) {
      if (user->is("Shape")) return true;
      if (!is_norm_operator(*user) && !is_skip_norm(*user)) return found.contains(user);
      return user->input("scale") != sum && !gives_statistics(*user) &&
             (is_norm_operator(*user) || found.contains(user));
    };
    if (sum.empty() ||
        (!editor.is_output(sum) && std::ranges::all_of(editor.consumers(sum), cancels_scale))) {
      found.insert(node);
    }
  }
  return found;
}

/// The GEMM that gives `value` to one node alone.
Node* own_gemm(const Editor& editor, const std::string& value) {
  Node* gemm = editor.producer(value, "MatMul");
  return gemm != nullptr && editor.sole_consumer(value) != nullptr &&
                 editor.constant(gemm->input(1), DataType::float32)
             ? gemm
             : nullptr;
}

bool takes_gated_product(const Editor& editor, const Node& gemm) {
  const Node* gate = editor.producer(gemm.input(), "Mul");
  return gate != nullptr && !editor.constant(gate->input(0)) && !editor.constant(gate->input(1));
}

/// Moves the sums that are connected to `first` out of `rest`.
ResidualStream stream_from(const Editor& editor, Node& first, std::set<const Node*>& rest) {
  ResidualStream stream{.sums = {&first}};
  const auto join = [&](Node* node) {
    if (rest.erase(node) > 0) stream.sums.push_back(node);
  };
  for (std::size_t next = 0; next < stream.sums.size(); ++next) {
    const Node& node = *stream.sums[next];
    if (const std::string& sum = sum_of(node); !sum.empty()) {
      stream.values.insert(sum);
      std::ranges::for_each(editor.consumers(sum), join);
    }
    for (const std::size_t i : terms_of(node)) {
      const std::string& term = node.input(i);
      if (Node* source = editor.producer(term); source != nullptr && sum_of(*source) == term) {
        join(source);
      }
      if (const Node* gemm = own_gemm(editor, term)) {
        stream.values.insert(term);
        stream.gated |= takes_gated_product(editor, *gemm);
      }
    }
  }
  return stream;
}

/// Whether a sum is normalised, and also goes on to the next.
bool is_pre_norm(const Editor& editor, const Node& node) {
  if (sum_of(node).empty()) return false;
  const std::vector<Node*> users = editor.consumers(sum_of(node));
  const auto any = [&](auto test) {
    return std::ranges::any_of(users, [&](const Node* user) { return test(*user); });
  };
  return any(adds_up) && (is_skip_norm(node) || any(is_norm_operator));
}

}  // namespace

std::vector<ResidualStream> find_residual_streams(const Editor& editor) {
  std::set<const Node*> rest = scalable_sums(editor);
  const Facts facts(editor);
  std::vector<ResidualStream> streams;
  for (Node* node : editor.nodes()) {
    if (rest.erase(node) == 0) continue;
    ResidualStream stream = stream_from(editor, *node, rest);
    if (std::ranges::any_of(stream.sums, [&](const Node* sum) {
          return is_pre_norm(editor, *sum) && facts[sum->input()].type == DataType::float32;
        })) {
      streams.push_back(std::move(stream));
    }
  }
  return streams;
}

std::vector<std::string> shrink(Editor& editor, const ResidualStream& stream, int shift) {
  const float factor = std::ldexp(1.0F, -shift);
  std::vector<std::string> added;
  const auto scale_input = [&](Node& node, std::size_t index) {
    const NodeBuilder make{editor, node.input(index) + "/shrunk"};
    const auto constant = editor.constant(node.input(index), DataType::float32);
    if (!constant) {
      added.push_back(make.add("Mul", {node.input(index), make.constant(scalar_of(factor))}));
      editor.set_input(node, index, added.back());
      return;
    }
    Tensor scaled(DataType::float32, constant->shape());
    std::ranges::transform(constant->data<float>(), scaled.mutable_data<float>().begin(),
                           [&](float each) { return each * factor; });
    editor.set_input(node, index, make.constant(std::move(scaled)));
  };
  const auto scale_epsilon = [&](Node& norm, float by_default) {
    norm.attributes["epsilon"] = norm.real("epsilon", by_default) * factor * factor;
  };
  for (Node* node : stream.sums) {
    for (const std::size_t i : terms_of(*node)) {
      const std::string term = node->input(i);
      if (Node* gemm = own_gemm(editor, term)) {
        scale_input(*gemm, 1);
      } else if (!term.empty() && !stream.values.contains(term)) {
        scale_input(*node, i);
      }
    }
    if (is_skip_norm(*node)) scale_epsilon(*node, 1e-12F);
    if (sum_of(*node).empty()) continue;
    for (Node* user : editor.consumers(sum_of(*node))) {
      if (is_norm_operator(*user)) scale_epsilon(*user, 1e-5F);
    }
  }
  return added;
}

}  // namespace ortune
