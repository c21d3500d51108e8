// Calibrates and applies a lossy rewrite, so that tests can run the result in Python.
//
//   calibrate REWRITE MODEL INPUTS.npz WEIGHT_BITS [symmetric]   prints parameters and errors
//   apply     REWRITE MODEL PARAMETERS.json OUTPUT               prints what it missed

#include <iostream>

#include "base/files.h"
#include "base/named.h"
#include "base/strings.h"
#include "graph/rewrites.h"
#include "kernels/select.h"
#include "ortune/io.h"
#include "ortune/session.h"

namespace ortune {
namespace {

Session session_of(const Document& document) {
  ExternalFiles files;
  const std::string graph = document.serialise(files);
  const Model model = Model::from_bytes({bytes_of(graph).begin(), bytes_of(graph).end()}, files);
  return {Context(), model, SessionOptions::from_environment()};
}

Tensors evaluate(const Document& document, const Tensors& inputs) {
  return session_of(document).run(inputs);
}

/// Feeds the rows of `arrays` one at a time.
Observe observer_of(const Tensors& arrays) {
  return [&](Document document, const std::vector<std::string>& values, const auto& visit) {
    document.graph.outputs.clear();
    for (const std::string& name : values) {
      if (find_named(arrays, name) == nullptr) document.graph.outputs.push_back({{.name = name}});
    }
    const Session session = session_of(document);
    for (std::int64_t row = 0; row < arrays.at(0).tensor.shape().at(0); ++row) {
      Tensors known = arrays;
      for (NamedTensor& each : known) each.tensor = each.tensor.rows(row, 1);
      std::ranges::move(session.run(known), std::back_inserter(known));
      Tensors wanted(values.size());
      std::ranges::transform(values, wanted.begin(),
                             [&](const std::string& name) { return *find_named(known, name); });
      visit(wanted);
    }
  };
}

void run(const std::vector<std::string>& words) {
  Document document = Document::load(words.at(2));
  if (words[0] == "apply") {
    Json parameters = parse_json(read_file(words.at(3)));
    if (find_rewrite(words[1]).packs) parameters["panel"] = kernels::chosen_kernels().panel;
    const Rewrite rewrite{.name = words[1], .parameters = dump_json(parameters)};
    std::cout << Json(describe_misses(apply(document, rewrite, evaluate))) << '\n';
    document.save(words.at(4));
    return;
  }
  const Calibrator calibrate = find_rewrite(words[1]).calibrate;
  const Tensors arrays = read_arrays(words.at(3));
  const Calibration result =
      calibrate(document, observer_of(arrays),
                {.weight_bits = std::stoi(words.at(4)), .symmetric = words.size() > 5});
  std::cout << Json{{"parameters", result.parameters}, {"errors", result.errors}} << '\n';
}

}  // namespace
}  // namespace ortune

int main(int argc, char** argv) {
  try {
    ortune::run({argv + 1, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
