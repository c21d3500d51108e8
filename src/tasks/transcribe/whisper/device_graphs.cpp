#include "tasks/transcribe/whisper/device_graphs.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "base/named.h"
#include "engine/rewritten.h"
#include "graph/passes/match.h"
#include "plan/recipe.h"
#include "tasks/transcribe/whisper/branches.h"
#include "tasks/transcribe/whisper/decoder_graph.h"
#include "tasks/transcribe/whisper/step_attention.h"

namespace ortune {
namespace {

constexpr const char* kLogits = "logits";

void drop_unused_ends(Document& document, bool of_steps) {
  document.graph.values.clear();
  std::erase_if(document.graph.outputs, [&](const Declaration& output) {
    const bool is_cache = output.name.starts_with("present.");
    return is_cache ? of_steps && output.name.find(".decoder.") == std::string::npos
                    : output.name != kLogits;
  });
  edit_main(document, [](Editor& editor) {
    editor.tidy();
    std::erase_if(editor.graph().inputs,
                  [&](const Declaration& input) { return !editor.is_needed(input.name); });
  });
}

/// Gives the output `name` another name inside the graph, and returns that. The caller adds a new
/// producer.
std::string detach_output(Editor& editor, const std::string& name) {
  std::string inner = editor.unique_name(name + "/inner");
  for (Node* user : editor.consumers(name)) {
    for (std::size_t i = 0; i < user->inputs.size(); ++i) {
      if (user->inputs[i] == name) editor.set_input(*user, i, inner);
    }
  }
  Node& source = *editor.producer(name);
  Node renamed = source;
  std::ranges::replace(renamed.outputs, name, inner);
  editor.replace(source, std::move(renamed));
  return inner;
}

/// Before the projection onto the vocabulary, if that ends the graph.
void pick_positions(Editor& editor) {
  Graph& graph = editor.graph();
  graph.inputs.push_back({{.name = kLogitPositions,
                           .type = DataType::int32,
                           .shape = std::vector<Dimension>{{.size = 2}}}});
  std::ranges::find(graph.outputs, kLogits, &Declaration::name)->shape.reset();
  const auto picking = [](const std::string& value) {
    return Node{.op = "Gather",
                .inputs = {value, kLogitPositions},
                .attributes = {{"axis", std::int64_t{1}}}};
  };
  if (Node* product = editor.producer(kLogits, "MatMul")) {
    editor.set_input(*product, 0, editor.add("picked", picking(product->input(0))));
    return;
  }
  Node last = picking(detach_output(editor, kLogits));
  last.outputs = {kLogits};
  editor.add(std::move(last));
}

/// ArgMax would give int64, which WebGPU lacks, so the best word is found by comparing.
void add_summary(Editor& editor, const SpeechSpec& spec) {
  constexpr float kSuppressed = -1e30F;
  const std::int64_t end = spec.tokens.end;
  std::vector<float> bias(end);
  for (const Token token : spec.rules.suppressed) {
    if (token < end) bias[token] = kSuppressed;
  }
  std::vector<float> from_end(end);
  std::iota(from_end.rbegin(), from_end.rend(), 1.0F);

  const NodeBuilder make{editor, kLogitSummary};
  const std::string all = make.add(cast_node(kLogits, DataType::float32));
  const auto range = [&](std::int64_t first, std::int64_t last) {
    return make.add("Slice", {all, make.list({first}), make.list({last}), make.list({2})});
  };
  const std::string words = make.add("Add", {range(0, end), make.constant(tensor_of(bias))});
  const std::string most = make.along("ReduceMax", words, 2);
  const std::string places =
      make.add("Where", {make.add("Less", {words, most}), make.constant(scalar_of(0.F)),
                         make.constant(tensor_of(from_end))});
  const std::string best = make.add("Sub", {make.constant(scalar_of(static_cast<float>(end))),
                                            make.along("ReduceMax", places, 2)});
  const std::string sum =
      make.along("ReduceSum", make.add("Exp", {make.add("Sub", {words, most})}), 2);
  editor.add({.op = "Concat",
              .inputs = {best, most, sum, range(end, INT32_MAX)},
              .outputs = {kLogitSummary},
              .attributes = {{"axis", std::int64_t{2}}}});
  // First, so that the log names the call by it.
  auto& outputs = editor.graph().outputs;
  outputs.insert(outputs.begin(), {{.name = kLogitSummary, .type = DataType::float32}});
}

bool casts_to(const Node* node, DataType type) {
  return node != nullptr && node->is("Cast") &&
         node->integer("to", 0) == static_cast<std::int64_t>(type);
}

/// `fp16` casts a graph's ends, which would convert the whole cache in each step.
void narrow_input(Editor& editor, Declaration& input) {
  input.type = DataType::float16;
  const std::vector<Node*> users = editor.consumers(input.name);
  const std::string wide =
      editor.add(input.name + "/fp32", cast_node(input.name, DataType::float32));
  for (Node* user : users) {
    if (casts_to(user, DataType::float16)) {
      editor.bypass(*user, input.name);
    } else if (!user->is("Shape")) {
      for (std::size_t i = 0; i < user->inputs.size(); ++i) {
        if (user->inputs[i] == input.name) editor.set_input(*user, i, wide);
      }
    }
  }
}

void narrow_output(Editor& editor, Declaration& output) {
  output.type = DataType::float16;
  const std::string wide = detach_output(editor, output.name);
  // The runtime removes a cast to the same type.
  const Node* source = editor.producer(wide);
  Node last =
      cast_node(casts_to(source, DataType::float32) ? source->input() : wide, DataType::float16);
  last.outputs = {output.name};
  editor.add(std::move(last));
}

void narrow_cache(Editor& editor) {
  const auto is_wide = [](const Declaration& value, std::string_view prefix) {
    return value.type == DataType::float32 && value.name.starts_with(prefix);
  };
  for (Declaration& input : editor.graph().inputs) {
    if (is_wide(input, "past_key_values.")) narrow_input(editor, input);
  }
  for (Declaration& output : editor.graph().outputs) {
    if (is_wide(output, "present.")) narrow_output(editor, output);
  }
}

}  // namespace

Model device_graph(const SpeechSpec& spec, const RoleLoader& loader, bool of_steps) {
  const Context& context = loader.context;
  Model module = of_steps ? stepping_decoder(spec) : spec.modules.decoder;
  std::vector<Rewrite> rewrites = loader.rewrites;
  if (!rewrites.empty() && rewrites[0].name == kVariant) {
    module = variant_named(context, module, rewrites[0]);
    rewrites.erase(rewrites.begin());
  }
  const auto change = [&](Document& document) {
    take_branch(document.graph, of_steps);
    drop_unused_ends(document, of_steps);
    if (of_steps) {
      fuse_step(document, spec.shape, decoder_sample(spec, module),
                evaluator_on(context, loader.runtime));
    } else {
      edit_main(document, pick_positions);
    }
    apply_rewrites(context, loader.runtime, rewrites, document);
    document.graph.values.clear();
    edit_main(document, [&](Editor& editor) {
      if (find_named(rewrites, "fp16") != nullptr) narrow_cache(editor);
      if (of_steps) add_summary(editor, spec);
    });
  };
  const std::string name =
      fmt::format("{} on a device, on {}: {} {} {}", of_steps ? "steps" : "prompts",
                  loader.runtime.id(), dump_json(rewrites), spec.tokens.end, spec.rules.suppressed);
  return changed(context, loader.runtime, module, name, change,
                 loader.session.cache.value_or(true));
}

}  // namespace ortune
