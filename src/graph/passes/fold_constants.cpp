#include <algorithm>
#include <span>
#include <unordered_map>
#include <unordered_set>

#include "graph/passes/fold.h"
#include "ortune/error.h"

namespace ortune {
namespace {

/// A result may be larger than its inputs only up to this.
constexpr std::int64_t kSmallBytes = std::int64_t{1} << 20U;

bool is_computable(const Node& node) {
  return is_pure(node) && !ops::of(node).is(ops::kNotFolded | ops::kContainer);
}

class Computer {
 public:
  Computer(Matcher& match, const Evaluator& evaluate, std::set<std::string>& refused)
      : match_(match), editor_(match.editor), evaluate_(evaluate), refused_(refused) {}

  /// Computes as many of the nodes as it can in one run, and returns whether there were any.
  bool compute(std::span<Node* const> candidates) {
    const std::vector<Node*> nodes = ready(candidates);
    if (nodes.empty()) return false;
    Results results;
    try {
      results = run(nodes);
    } catch (const Error& error) {
      if (error.code() == ErrorCode::cancelled) throw;
      if (nodes.size() > 1) {
        const bool first = compute(std::span(nodes).first(nodes.size() / 2));
        return compute(std::span(nodes).subspan(nodes.size() / 2)) || first;
      }
      refused_.insert(nodes[0]->output());
    }
    bool changed = false;
    for (Node* node : nodes) changed |= store(*node, results);
    return changed;
  }

 private:
  using Results = std::unordered_map<std::string, Tensor>;

  /// Their total size; nothing if it is not known.
  std::optional<std::int64_t> bytes_in(const std::vector<std::string>& values) {
    std::int64_t total = 0;
    for (const std::string& name : values) {
      const Fact& fact = match_.facts[name];
      if (const auto constant = editor_.constant(name)) {
        total += std::ssize(constant->bytes());
      } else if (!name.empty()) {
        if (!fact.shape || !std::ranges::all_of(*fact.shape, &Size::is_known)) return std::nullopt;
        const Size count = match_.facts.symbols().product(*fact.shape);
        constexpr std::int64_t kHuge = std::int64_t{1} << 40U;
        const int width = bit_width(fact.type) > 0 ? (bit_width(fact.type) + 7) / 8 : 1;
        total += count.is_known() ? std::min(count.factor, kHuge) * width : kHuge;
      }
    }
    return total;
  }

  std::int64_t byte_limit(const Node& node) {
    return std::max(bytes_in(node.inputs).value_or(0), kSmallBytes);
  }

  /// Those whose inputs are constant, or come from others of them. A chain is followed only where
  /// the sizes are known, since a link could otherwise take any amount of memory.
  std::vector<Node*> ready(std::span<Node* const> candidates) {
    std::vector<Node*> nodes;
    std::unordered_set<std::string_view> coming;
    for (Node* node : candidates) {
      const auto is_coming = [&](const std::string& name) { return coming.contains(name); };
      const auto is_there = [&](const std::string& name) {
        return name.empty() || is_coming(name) || editor_.constant(name);
      };
      if (!is_computable(*node) || refused_.contains(node->output()) ||
          !std::ranges::all_of(node->inputs, is_there)) {
        continue;
      }
      const auto bytes = bytes_in(node->outputs);
      if (bytes ? *bytes > byte_limit(*node) : std::ranges::any_of(node->inputs, is_coming)) {
        continue;
      }
      nodes.push_back(node);
      if (bytes) coming.insert(node->outputs.begin(), node->outputs.end());
    }
    return nodes;
  }

  /// Gives the results of the nodes that others need. The constants are fed and not stored, so that
  /// they are never copied.
  [[nodiscard]] Results run(std::span<Node* const> nodes) const {
    const std::unordered_set<const Node*> inside(nodes.begin(), nodes.end());
    const auto is_needed = [&](const std::string& name) {
      return editor_.is_output(name) ||
             std::ranges::any_of(editor_.consumers(name),
                                 [&](const Node* user) { return !inside.contains(user); });
    };
    Document part{.ir_version = editor_.document().ir_version,
                  .opsets = {{"", editor_.document().opset()}}};
    Tensors inputs;
    std::set<std::string> fed;
    for (const Node* node : nodes) {
      part.graph.nodes.push_back(*node);
      for (const std::string& name : node->inputs) {
        const auto tensor = editor_.constant(name);
        if (!tensor || !fed.insert(name).second) continue;
        inputs.push_back({name, *tensor});
        part.graph.inputs.push_back({{.name = name, .type = tensor->type()}});
      }
      if (std::ranges::none_of(node->outputs, is_needed)) continue;
      for (const std::string& name : node->outputs) {
        if (!name.empty()) part.graph.outputs.push_back({{.name = name}});
      }
    }
    Results results;
    for (auto& [name, tensor] : evaluate_(part, inputs)) results[name] = std::move(tensor);
    return results;
  }

  bool store(Node& node, const Results& results) {
    std::vector<std::string> outputs = node.outputs;
    std::erase(outputs, "");
    std::int64_t bytes = 0;
    for (const std::string& name : outputs) {
      if (!results.contains(name)) return false;
      bytes += std::ssize(results.at(name).bytes());
    }
    if (bytes > byte_limit(node)) {
      refused_.insert(node.output());
      return false;
    }
    editor_.remove(node);
    for (const std::string& name : outputs) {
      if (editor_.is_output(name)) {
        const std::string stored = editor_.add_constant(name, results.at(name));
        editor_.add({.op = "Identity", .inputs = {stored}, .outputs = {name}});
      } else {
        editor_.graph().initializers[name] = {results.at(name)};
      }
    }
    return true;
  }

  Matcher& match_;
  Editor& editor_;
  const Evaluator& evaluate_;
  std::set<std::string>& refused_;
};

}  // namespace

bool compute_constants(Matcher& match, const Evaluator& evaluate, std::set<std::string>& refused) {
  return Computer(match, evaluate, refused).compute(match.editor.nodes());
}

}  // namespace ortune
