#include "base/files.h"
#include "base/strings.h"
#include "ortune/rewrites.h"
#include "support/fixtures.h"

namespace ortune::test {
namespace {

TEST(Export, NeverReplacesAFileThatItReads) {
  Scratch scratch;
  const Context context;
  const fs::path graph = scratch.write("model.onnx", text_of(external_scale_graph()));
  const fs::path plan = scratch.write("out.onnx.data", "{}");
  const std::vector files{graph, plan, scratch.write("weights.bin", std::string(16, 'w')),
                          scratch.write("config.json", "{}")};
  const Model model = Model::open(context, graph.string());
  for (const fs::path& file : files) {
    const std::string before = read_file(file);
    const fs::path output = file == plan ? scratch.path() / "out.onnx" : file;
    expect_error(ErrorCode::invalid_argument, "also an input",
                 [&] { export_model(context, model, output, {.session = {.plan_file = plan}}); });
    EXPECT_EQ(read_file(file), before);
  }
}

}  // namespace
}  // namespace ortune::test
