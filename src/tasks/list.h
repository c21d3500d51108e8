#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ortune/explain.h"
#include "ortune/tune.h"
#include "tasks/task.h"

namespace ortune {

// Each is defined in its folder's task.cpp.
const TaskSpec& embed_task();
const TaskSpec& embed_tokens_task();
const TaskSpec& embed_sparse_task();
const TaskSpec& embed_image_task();
const TaskSpec& rerank_task();
const TaskSpec& transcribe_task();
const TaskSpec& classify_task();
const TaskSpec& classify_text_task();
const TaskSpec& detect_task();
const TaskSpec& tensors_task();

ORTUNE_API std::span<const TaskSpec* const> all_tasks();

/// By its exact name. Throws Error (`invalid_argument`) if there is none.
ORTUNE_API const TaskSpec& task_named(std::string_view name);

/// Opens the task that `request` allows and the model fits best. Throws if none is allowed, or if
/// one that was asked for does not fit. If a likely task fails to open and another is taken,
/// `passed_over` gets a sentence that says why.
ORTUNE_API std::shared_ptr<const Task> open_task(const Context& context, const Model& model,
                                                 const TaskRequest& request,
                                                 std::string* passed_over = nullptr);

/// Opens that very task, whatever name `request` has. If the model is for another, the error says
/// which.
ORTUNE_API std::shared_ptr<const Task> open_task_as(const TaskSpec& spec, const Context& context,
                                                    const Model& model, const TaskRequest& request);

/// The graphs that go with `model` in the task that it fits; just `model` if that has one graph. It
/// reads no more of the model's files than it must.
ORTUNE_API std::vector<Module> modules_of(const Context& context, const Model& model,
                                          const OptionValues& options = {});

/// What `tune`, `bench` and `explain` work on. They fill in the request's `inputs`, `ranges` and
/// `only_times`.
struct Work {
  TaskRequest request;
  RealInputs inputs;
};

struct OptionRows;

// From the typed members of the public options.
Work work_of(const TuneOptions& options);
Work work_of(const ExplainOptions& options);
/// Accounts for those members in the table of TuneOptions.
OptionRows work_rows(const TuneOptions& options);
OptionValues decoder_option(const std::string& decoder);

}  // namespace ortune
