#include "tasks/towers.h"

#include <algorithm>
#include <cmath>

#include "base/named.h"
#include "base/strings.h"
#include "engine/rewritten.h"
#include "graph/editor.h"
#include "models/siblings.h"
#include "models/side_files.h"

namespace ortune {
namespace {

struct Tower {
  std::string_view module;
  const char* input;
  const char* output;
};

constexpr Tower kTextTower{"text", "input_ids", "text_embeds"};
constexpr Tower kPictureTower{"vision", "pixel_values", "image_embeds"};

bool is_joined(const Model& model) {
  return std::ranges::all_of(std::array{kTextTower, kPictureTower}, [&](const Tower& tower) {
    return find_named(model.info().inputs, tower.input) != nullptr &&
           find_named(model.info().outputs, tower.output) != nullptr;
  });
}

/// The module of `wanted`, if `model` is the other tower. One of the same precision comes first.
std::string module_of(const Tower& wanted, const Model& model) {
  const Tower& other = wanted.module == kTextTower.module ? kPictureTower : kTextTower;
  const std::string own = Siblings::role_name(model.module());
  if (!own.starts_with(other.module) || tower_output(model).empty()) return {};
  std::vector<std::string> names = model.modules();
  if (!model.name().starts_with("hf:")) names = Siblings(Context(), model).names();
  const std::string plain(wanted.module);
  for (const std::string& name : {plain + own.substr(other.module.size()), plain}) {
    if (std::ranges::count(names, name, Siblings::role_name) > 0) return name;
  }
  return {};
}

Model tower_of(const Tower& tower, const Context& context, const Model& model) {
  if (is_joined(model)) {
    Head part{.output = tower.output, .inputs = {tower.input}};
    if (tower.module == kTextTower.module) {
      part.inputs.insert(part.inputs.end(), {"attention_mask", "position_ids", "token_type_ids"});
    }
    return ModelAccess::with_head(model, part);
  }
  const std::string module = module_of(tower, model);
  return module.empty() ? model : Siblings(context, model).open(module);
}

/// The value of a constant with one number, which may pass through Exp.
std::optional<double> scalar_in(const Editor& editor, const std::string& value) {
  if (const auto constant = editor.constant(value)) {
    return constant->size() == 1 ? std::optional(constant->to_doubles()[0]) : std::nullopt;
  }
  const Node* node = editor.producer(value);
  if (node == nullptr || !node->is_any({"Exp", "Cast", "Identity"})) return std::nullopt;
  const auto inner = scalar_in(editor, node->input());
  return inner && node->is("Exp") ? std::exp(*inner) : inner;
}

/// Walks back from the logits to the product of the two towers' vectors.
std::optional<LogitLine> line_to(const Editor& editor, const std::string& value) {
  const Node* node = editor.producer(value);
  if (node == nullptr) return std::nullopt;
  if (node->is_any({"Transpose", "Cast", "Identity"})) return line_to(editor, node->input());
  if (node->is("MatMul")) {
    // Some models scale one of the vectors, and not their product.
    return line_to(editor, node->input(0))
        .value_or(line_to(editor, node->input(1)).value_or(LogitLine()));
  }
  if (!node->is_any({"Mul", "Add"})) return std::nullopt;
  const std::size_t at = scalar_in(editor, node->input(0)) ? 0 : 1;
  const auto number = scalar_in(editor, node->input(at));
  if (!number) return std::nullopt;
  const LogitLine line = line_to(editor, node->input(1 - at)).value_or(LogitLine());
  if (node->is("Add")) return LogitLine{line.scale, line.bias + *number};
  return LogitLine{line.scale * *number, line.bias * *number};
}

}  // namespace

bool is_siglip(const ModelFiles& files) {
  return with_side_file(files, "config.json", [](const Json& config) {
    return optional_member<std::string>(config, "model_type").value_or("").starts_with("siglip");
  });
}

std::string tower_output(const Model& tower) {
  const auto gives = [&](const char* name) {
    return find_named(tower.info().outputs, name) != nullptr;
  };
  for (const Tower& each : {kTextTower, kPictureTower}) {
    if (gives(each.output)) return each.output;
  }
  // SigLIP's pooler is its projection. CLIP's comes before that.
  return gives("pooler_output") && is_siglip(ModelAccess::files(tower)) ? "pooler_output" : "";
}

bool has_towers(const Model& model) {
  return is_joined(model) || !module_of(kTextTower, model).empty() ||
         !module_of(kPictureTower, model).empty();
}

Model text_tower(const Context& context, const Model& model) {
  return tower_of(kTextTower, context, model);
}

Model picture_tower(const Context& context, const Model& model) {
  return tower_of(kPictureTower, context, model);
}

std::vector<Module> tower_modules(const Context& context, const Model& model) {
  for (const Tower& tower : {kTextTower, kPictureTower}) {
    if (const std::string other = module_of(tower, model); !other.empty()) {
      return {{std::string(tower.module), Siblings(context, model).open(other)}, {.model = model}};
    }
  }
  return {{.model = model}};
}

std::optional<LogitLine> logit_line_of(const Context& context, const Model& model) {
  std::optional<Model> joined = model;
  if (!is_joined(model)) {
    const Siblings siblings(context, model);
    if (!siblings.has("model")) return std::nullopt;
    joined = siblings.open("model");
  }
  Document document = read_document(*joined);
  std::optional<LogitLine> line;
  edit_main(document, [&](const Editor& editor) { line = line_to(editor, "logits_per_image"); });
  return line && line->scale != 1 ? line : std::nullopt;
}

}  // namespace ortune
