#include "ortune/doctor.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "cli/common_flags.h"
#include "cli/documents.h"
#include "cli/loading.h"
#include "cli/runtime_report.h"
#include "cli/text.h"
#include "ortune/providers.h"

namespace ortune::cli {
namespace {

std::string hardware_table(const Hardware& hardware) {
  const Machine& machine = hardware.machine;
  Rows rows{
      {"system",
       fmt::format("{}{}{}{}", machine.platform,
                   machine.platform.starts_with("linux") ? ", glibc " : " ",
                   hardware.system_version, hardware.container ? ", in a container" : "")},
      {"cpu", fmt::format("{} ({})", machine.cpu, fmt::join(machine.features, " "))},
      {"cores", fmt::format("{} usable ({} physical, {} allowed by affinity, {})", machine.cores,
                            hardware.physical_cores, hardware.allowed_processors,
                            hardware.cpu_quota ? fmt::format("a quota of {:g}", *hardware.cpu_quota)
                                               : "no quota")},
      {"memory",
       fmt::format(
           "{}, {} free{}", format_bytes(hardware.memory), format_bytes(hardware.free_memory),
           hardware.memory_limit ? ", limited to " + format_bytes(*hardware.memory_limit) : "")}};
  for (const Gpu& gpu : hardware.gpus) {
    rows.push_back({"gpu", gpu.name});
    if (gpu.memory > 0) rows.back()[1] += ", " + format_bytes(gpu.memory);
    if (!gpu.compute_capability.empty()) {
      rows.back()[1] += ", compute capability " + gpu.compute_capability;
    }
    if (!gpu.kernel_driver.empty()) rows.back()[1] += ", kernel driver " + gpu.kernel_driver;
  }
  if (hardware.gpus.empty()) rows.push_back({"gpu", "none found"});
  if (!hardware.nvidia_driver.empty()) {
    rows.push_back({"driver", "NVIDIA " + hardware.nvidia_driver});
  }
  if (!hardware.nvidia_problem.empty()) {
    rows.push_back({"driver", "NVIDIA's does not answer: " + hardware.nvidia_problem});
  }
  if (!hardware.rocm.empty()) rows.push_back({"driver", "ROCm " + hardware.rocm});
  return format_table(rows, "ll", "  ");
}

/// With `all`, it also lists the path of each library that was found.
void add_provider(const ProviderReport& provider, bool all, Rows& rows) {
  std::string status(to_string(provider.status));
  std::ranges::replace(status, '_', ' ');
  Words lines;
  if (!provider.runtime.empty()) lines.push_back("with " + provider.runtime);
  if (!provider.plugin.empty() && !lines.empty()) lines[0] += " and " + provider.plugin;
  if (!provider.reason.empty()) lines.push_back(provider.reason);
  // A remedy is of no use if the machine lacks the hardware.
  const bool absent = provider.status == ProviderStatus::other_system ||
                      provider.status == ProviderStatus::no_device;
  if (!provider.remedy.empty() && (all || !absent || !provider.runtime.empty())) {
    lines.push_back("remedy: " + provider.remedy);
  }
  for (const Dependency& each : provider.libraries) {
    if (all && !each.path.empty()) {
      lines.push_back(fmt::format("found {} ({})", each.path.string(), each.place));
    }
  }
  for (const auto& [problem, remedy] : provider.model_findings) {
    lines.insert(lines.end(), {"this model: " + problem, "remedy: " + remedy});
  }
  for (std::size_t i = 0; i < lines.size(); ++i) {
    rows.push_back({i == 0 ? provider.name : "", i == 0 ? status : "", lines[i]});
  }
}

std::string doctor_text(const DoctorReport& report, bool details) {
  std::string text;
  for (const Installation& each : report.installed) text += installation_line(each);
  text += fmt::format(
      "{}machine\n{}\nruntimes\n{}", text.empty() ? "" : "\n", hardware_table(report.hardware),
      report.runtimes.empty() ? "  none is installed\n" : runtimes_table(report.runtimes, "  "));
  text += fmt::format("  best for this machine: {}. {}\n",
                      report.recommended.empty() ? "none" : printable(report.recommended),
                      printable(join(report.reasons, " ")));
  Rows rows;
  for (const ProviderReport& provider : report.providers) add_provider(provider, details, rows);
  text += "\nproviders\n" + format_table(rows, "lll", "  ");
  if (!report.findings.empty()) text += "\nproblems\n";
  for (const auto& [problem, remedy] : report.findings) {
    text += fmt::format("  {}\n  remedy: {}\n", printable(problem), printable(remedy));
  }
  if (!details) return text;
  text += "\nfolders searched for libraries\n";
  for (const auto& folder : report.searched) {
    text += fmt::format("  {}\n", printable(folder.string()));
  }
  return text;
}

Outcome doctor_command(const Invocation& call, const Words& requirements) {
  const Arguments& args = call.args;
  auto options = args.options.as<DoctorOptions>();
  std::erase(options.providers, "auto");
  Words required;
  for (const std::string& name : requirements) {
    required.push_back(provider_info(name).name);
    const auto is_it = [&](const std::string& each) {
      return provider_info(each).name == required.back();
    };
    if (!options.providers.empty() && std::ranges::none_of(options.providers, is_it)) {
      options.providers.push_back(name);
    }
  }
  if (!args.model.empty()) options.model = open_model(call);
  const DoctorReport report = doctor(call.context, options);
  const bool details = args.verbosity == Verbosity::verbose || !options.providers.empty();
  call.print_result(document(report), doctor_text(report, details));
  const bool held = std::ranges::all_of(required, [&](const std::string& name) {
    return std::ranges::any_of(report.providers, [&](const auto& each) {
      return each.name == name && each.status == ProviderStatus::ready;
    });
  });
  return held ? Outcome::done : Outcome::check_failed;
}

}  // namespace

void add_doctor(const Flags& program, Arguments& args) {
  const WithFlags required(doctor_command);
  const Flags command = add_command(
      program, args,
      {"doctor", "Show which providers work here, and why the others do not", required});
  command.positional("MODEL", args.model, false, "Also look for known problems with this model");
  command.list("--require-provider", "NAME", *required, "Exit with status 3 unless it is ready");
  add_file_flags(command, args);
  add_flags(command, schema_of<DoctorOptions>(), into(args.options));
}

}  // namespace ortune::cli
