#include "interop/workflows.h"

#include "interop/json.h"
#include "interop/options.h"
#include "workflows/by_name.h"

namespace ortune::interop {

std::string tune(const Context& context, const OptionValues& options, const Model& model,
                 RealInputs inputs, Measure measure) {
  const auto [front, request, values] = model_call(context, model, options, "tune");
  Plan::check_replaceable(front.output);
  const Work work{request, std::move(inputs)};
  auto typed = values.as<TuneOptions>();
  typed.measure = std::move(measure);
  const TuneReport report = ortune::tune(context, model, work, typed);
  if (!front.output.empty()) report.plan.save(front.output);
  return serialised(document(report));
}

std::string explain(const Context& context, const OptionValues& options, const Model& model,
                    RealInputs inputs) {
  const ModelCall call = model_call(context, model, options, "explain");
  const Work work{call.request, std::move(inputs)};
  return serialised(
      document(ortune::explain(context, model, work, call.values.as<SessionOptions>())));
}

std::string bench(const Context& context, const OptionValues& options, const Model& model,
                  RealInputs inputs) {
  const ModelCall call = model_call(context, model, options, "bench");
  const Work work{call.request, std::move(inputs)};
  const BenchEntry entry{model.name(), model, call.values.as<SessionOptions>()};
  return serialised(
      document(ortune::bench(context, {entry}, work, call.values.as<BenchOptions>())));
}

std::string doctor(const Context& context, const OptionValues& options,
                   const std::optional<Model>& model) {
  const auto typed = checked(options, "doctor").as(DoctorOptions{.model = model});
  return serialised(document(ortune::doctor(context, typed)));
}

std::string install_runtime(const Context& context, const OptionValues& options,
                            std::string_view spec) {
  const auto typed = checked(options, "install_runtime").as<InstallOptions>();
  return serialised(document(ortune::install_runtime(context, spec, typed)));
}

std::string inspect(const Model& model) { return serialised(inspection(model)); }

}  // namespace ortune::interop
