#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/files.h"
#include "base/strings.h"
#include "cli/common_flags.h"
#include "cli/loading.h"
#include "cli/outputs.h"
#include "cli/pictures.h"
#include "cli/result_lines.h"
#include "ortune/drawing.h"
#include "ortune/image_reader.h"

namespace ortune::cli {
namespace {

/// `STEM.png` in `folder` for each file. A name that is taken, in any case, gets a number.
std::vector<fs::path> drawing_paths(const Words& files, const fs::path& folder) {
  std::vector<fs::path> paths;
  std::set<std::string> taken;
  std::map<std::string, int> last_numbers;
  for (const std::string& file : files) {
    const std::string stem = fs::path(file).stem().string();
    std::string name = stem;
    while (!taken.insert(ascii_lower(name)).second) {
      name = fmt::format("{}-{}", stem, ++last_numbers[stem] + 1);
    }
    paths.push_back(folder / (name + ".png"));
  }
  return paths;
}

/// Beside the user's own pictures, a file with a drawing's name may well be one of those.
void spare_neighbours(const Words& files, const std::vector<fs::path>& drawn) {
  const auto taken = std::ranges::find_if(drawn, is_file);
  if (taken == drawn.end()) return;
  const auto is_beside = [&](const std::string& file) {
    std::error_code ignored;
    return fs::equivalent(fs::absolute(file).parent_path(), fs::absolute(*taken).parent_path(),
                          ignored);
  };
  if (std::ranges::none_of(files, is_beside)) return;
  throw Error(ErrorCode::invalid_argument, fmt::format("cannot write `{}`", taken->string()),
              "it lies beside the inputs, and would be lost", "give `--draw` a folder of its own");
}

/// `drawings` is the folder of `--draw`, if any.
Outcome detect_command(const Invocation& call, const std::string& drawings) {
  const Model model = open_model(call);
  const auto task =
      open_task_as(task_named("detect"), call.context, model, task_request(call, model));
  Pictures pictures(call);
  const Words& files = pictures.files();
  const auto drawn = drawings.empty() ? std::vector<fs::path>() : drawing_paths(files, drawings);
  if (!drawn.empty()) {
    check_outputs(call.args, drawn);
    spare_neighbours(files, drawn);
    make_folder(drawings);
  }
  ResultLines lines(call);
  const auto loaded = task->load(call.context, load_options(call, model, *task));
  const Call prepared = loaded->call({});
  const auto take = [&](std::size_t index, const Result& result) {
    Json entry{{"file", files[index]}, {"objects", document(result)}};
    if (!drawn.empty()) {
      draw_objects(read_image(files[index]), std::get<Detections>(result), drawn[index]);
      entry["drawing"] = drawn[index].string();
    }
    lines.add(std::move(entry));
  };
  Json summary = pictures.run(*loaded, prepared, {"detecting", "looked at", take, [&](Json entry) {
                                                    lines.add(std::move(entry), true);
                                                  }});
  summary["threshold"] = Json::parse(loaded->describe()).at("threshold");
  lines.finish(model, *loaded, prepared, summary);
  return pictures.outcome();
}

}  // namespace

void add_detect(const Flags& program, Arguments& args) {
  const WithFlags drawings(detect_command);
  const Flags command =
      add_model_command(program, args, {"detect", "Find the objects in images", drawings});
  command.positional("IMAGE", args.inputs, false, "Images, or folders of them");
  command.value("-o,--output", "FILE", args.output, "JSON Lines (default: stdout)");
  command.value("--draw", "DIR", *drawings, "Also write each image there, with its labelled boxes");
  add_flags(command, *task_named("detect").options, {"threshold", "max_overlap", "max_objects"},
            into(args.task.options));
  add_session_flags(command, args);
  add_task_flags(command, args, "detect");
}

}  // namespace ortune::cli
