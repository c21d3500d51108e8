// Contexts and models, and the workflows that take them.

#include <memory>

#include "capi/bridge.h"
#include "interop/workflows.h"
#include "ortune/version.h"

namespace ortune::capi {
namespace {

Context context_of(const ortune_context_options& given) {
  ContextOptions options =
      interop::checked(more_options(given.more), "context").as(ContextOptions::from_environment());
  if (given.home != nullptr) options.home = given.home;
  if (given.offline != 0) options.offline = true;
  if (given.log != nullptr) {
    options.log = [given](LogLevel level, std::string_view text) {
      given.log(given.user, static_cast<std::int32_t>(level), std::string(text).c_str());
    };
  }
  if (given.progress != nullptr) {
    options.progress = [given](const Progress& step) {
      const ortune_progress view{step.label.c_str(),
                                 interop::unit_name(step.unit),
                                 step.done,
                                 step.total,
                                 step.finished ? 1 : 0,
                                 step.phase.c_str(),
                                 step.current.c_str(),
                                 step.best.c_str()};
      given.progress(given.user, &view);
    };
  }
  return Context(std::move(options));
}

MediaSource media_of(const ortune_tensor* tensors, std::size_t count) {
  if (count == 0) return {};
  return [all = tensors_of(tensors, count), next = std::make_shared<std::size_t>(0)] {
    return *next < all.size() ? std::optional(all[(*next)++].tensor) : std::nullopt;
  };
}

RealInputs inputs_of(const ortune_inputs* given) {
  const ortune_inputs own = current(given);
  RealInputs inputs{.texts = strings_of(own.texts, own.text_count),
                    .images = media_of(own.images, own.image_count),
                    .clips = media_of(own.clips, own.clip_count)};
  if (own.true_labels != nullptr) {
    inputs.true_labels = strings_of(own.true_labels, own.text_count + own.image_count);
  }
  for (std::size_t call = 0; call < own.call_count; ++call) {
    inputs.calls.push_back(
        tensors_of(&required(own.calls, "the list of calls") + (call * own.tensors_per_call),
                   own.tensors_per_call));
  }
  return inputs;
}

}  // namespace
}  // namespace ortune::capi

namespace capi = ortune::capi;

const char* ortune_version() {
  return ortune::version().data();  // NOLINT(bugprone-suspicious-stringview-data-usage): a literal.
}

ortune_status ortune_context_new(const ortune_context_options* options, ortune_context** context) {
  return capi::produce(context,
                       [&] { return ortune_context{capi::context_of(capi::current(options))}; });
}

void ortune_context_cancel(const ortune_context* context) {
  if (context != nullptr) context->value.options().cancel.cancel();
}

void ortune_context_resume(const ortune_context* context) {
  if (context != nullptr) context->value.options().cancel.reset();
}

void ortune_context_free(ortune_context* context) { delete context; }

ortune_status ortune_model_open(const ortune_context* context, const char* source,
                                const char* module, ortune_model** model) {
  return capi::produce(model, [&] {
    const ortune::Context& own = capi::required(context, "the context").value;
    return ortune_model{own,
                        ortune::Model::open(own, &capi::required(source, "the source"),
                                            {.module = std::string(capi::text_or_empty(module))})};
  });
}

ortune_status ortune_model_from_bytes(const ortune_context* context, const void* graph,
                                      size_t bytes, ortune_model** model) {
  return capi::produce(model, [&] {
    const auto content = capi::items_of(static_cast<const std::byte*>(graph), bytes, "the graph");
    return ortune_model{capi::required(context, "the context").value,
                        ortune::Model::from_bytes({content.begin(), content.end()})};
  });
}

ortune_status ortune_model_inspect(const ortune_model* model, ortune_result** json) {
  return capi::produce(
      json, [&] { return ortune::interop::inspect(capi::required(model, "the model").value); });
}

void ortune_model_free(ortune_model* model) { delete model; }

ortune_status ortune_tune(const ortune_model* model, const ortune_inputs* inputs,
                          const ortune_load_options* options, double budget, ortune_result** json) {
  return capi::produce(json, [&] {
    const auto& [context, value] = capi::required(model, "the model");
    auto named = capi::options_of(options);
    if (budget != 0) named = named.with("budget", budget);
    return ortune::interop::tune(context, named, value, capi::inputs_of(inputs));
  });
}

ortune_status ortune_explain(const ortune_model* model, const ortune_inputs* inputs,
                             const ortune_load_options* options, ortune_result** json) {
  return capi::produce(json, [&] {
    const auto& [context, value] = capi::required(model, "the model");
    return ortune::interop::explain(context, capi::options_of(options), value,
                                    capi::inputs_of(inputs));
  });
}

ortune_status ortune_doctor(const ortune_context* context, const ortune_model* model,
                            const char* more, ortune_result** json) {
  return capi::produce(json, [&] {
    return ortune::interop::doctor(capi::required(context, "the context").value,
                                   capi::more_options(more),
                                   model == nullptr ? std::nullopt : std::optional(model->value));
  });
}

ortune_status ortune_install_runtime(const ortune_context* context, const char* spec,
                                     const char* more, ortune_result** json) {
  return capi::produce(json, [&] {
    return ortune::interop::install_runtime(capi::required(context, "the context").value,
                                            capi::more_options(more), capi::text_or_empty(spec));
  });
}
