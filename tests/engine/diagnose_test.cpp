#include "engine/diagnose.h"

#include "providers/list.h"
#include "runtimes/catalogue.h"
#include "support/fixtures.h"
#include "support/machines.h"

namespace ortune::test {
namespace {

using testing::Not;

/// A failed try with an official build, which lacked these libraries.
Evidence tried(const char* id, std::vector<Dependency> libraries = {}) {
  const RuntimeBuild build = find_entry(RuntimeSpec::parse(id), "linux-x64")->build();
  return {.runtime = build.id(),
          .source = build,
          .dependencies = {.libraries = std::move(libraries)},
          .failure = "error 35"};
}

void expect_report(const ProviderReport& report, std::string_view status, const char* reason,
                   const char* remedy) {
  EXPECT_EQ(to_string(report.status), status) << report.reason;
  EXPECT_THAT(report.reason, HasSubstr(reason));
  EXPECT_THAT(report.remedy, HasSubstr(remedy));
}

TEST(Diagnose, AMissingDriverIsNotBlamedOnTheToolkit) {
  const auto report = diagnose(with_gpu(Vendor::nvidia), kCuda,
                               tried("cuda13", {{"libcuda.so.1"}, {"libnvidia-ml.so.1"}}));
  expect_report(report, "no_driver", "`libcuda.so.1`", "driver, version 580");
  EXPECT_THAT(report.reason, Not(HasSubstr("libnvidia-ml")));
  EXPECT_THAT(report.remedy, Not(testing::ContainsRegex("CUDA|cuDNN|cuda-libs")));
}

TEST(Diagnose, WhatElseIsMissingIsToldAlongWithTheDriver) {
  expect_report(diagnose(machine(), kCuda, tried("cuda12", {{"libcuda.so.1"}, {"libcudnn.so.9"}})),
                "no_driver", "`libcudnn.so.9`", "version 525");
}

TEST(Diagnose, TheRemedyForAMissingDriverFitsTheMachine) {
  Hardware hardware = with_gpu(Vendor::nvidia);
  hardware.gpus[0].kernel_driver = "nouveau";
  expect_report(diagnose(hardware, kCuda, {}), "no_driver", "no driver", "in place of nouveau");
  hardware.container = true;
  expect_report(diagnose(hardware, kCuda, {}), "no_driver", "no driver", "--gpus all");
  hardware.nvidia_problem = "Driver/library version mismatch";
  expect_report(diagnose(hardware, kCuda, {}), "no_driver", "mismatch", "reboot");
}

TEST(Diagnose, AMissingToolkitIsListedWhole) {
  const auto report = diagnose(nvidia("8.6", "580.65"), kCuda,
                               tried("cuda13@1.32.0", {{"libcublas.so.13"}, {"libcudnn.so.9"}}));
  expect_report(report, "missing_libraries", "`libcublas.so.13`",
                "install cuda13@1.32.0 --with-cuda-libs");
  EXPECT_THAT(report.reason, HasSubstr("`libcudnn.so.9`"));
}

TEST(Diagnose, AWrongMajorNamesWhatWasFoundInstead) {
  const Dependency cublas{.name = "libcublas.so.13", .other_version = "/cuda/libcublas.so.12"};
  expect_report(diagnose(nvidia("8.6", "580.65"), kCuda, tried("cuda13", {cublas})),
                "wrong_version", "/cuda/libcublas.so.12", "--with-cuda-libs");
}

TEST(Diagnose, ALibraryGivenByItsPathGetsARemedyThatCanBeRun) {
  const Evidence evidence{.source = RuntimeBuild{.flavour = "custom"},
                          .dependencies = {.libraries = {{"libcublas.so.12"}}, .cuda = 12}};
  expect_report(diagnose(nvidia("8.6", "580.65"), kCuda, evidence), "missing_libraries",
                "libcublas", "install cuda12 --with-cuda-libs");
}

TEST(Diagnose, AnOldDriverIsSparedAnUpdateIfAnotherBuildFits) {
  expect_report(diagnose(nvidia("8.6", "535.183"), kCuda, tried("cuda13")), "old_driver",
                "535.183 is too old for CUDA 13", "install cuda12@");
  expect_report(diagnose(nvidia("8.6", "470.256"), kCuda, tried("cuda13")), "old_driver", "470.256",
                "driver to 580");
}

TEST(Diagnose, WithNoRuntimeTheDriverAskedForIsOneThatHelps) {
  expect_report(diagnose(nvidia("8.6", "470.256"), kCuda, {}), "old_driver", "CUDA 12", "525");
  expect_report(diagnose(nvidia("9.0", "535.183", "linux-arm64"), kCuda, {}), "old_driver",
                "CUDA 13", "580");
  expect_report(diagnose(nvidia("3.7", "470.256"), kCuda, {}), "unsupported_gpu", "cuda11@1.14.1",
                "--from PATH");
}

TEST(Diagnose, AGpuThatTheBuildLacksIsSentToOneThatHasIt) {
  const auto on = [](const char* capability, const char* id) {
    return diagnose(nvidia(capability, "580.65"), kCuda, tried(id));
  };
  expect_report(on("6.1", "cuda13"), "unsupported_gpu", "6.1", "install cuda12@");
  expect_report(on("5.2", "cuda12"), "unsupported_gpu", "5.2", "install cuda12@1.20.2");
  expect_report(on("5.0", "cuda12"), "unsupported_gpu", "5.0", "--from PATH");
  expect_report(on("10.0", "cuda13@1.32.0"), "unsupported_gpu", "10.0", "install cuda13@1.28.0");
  expect_report(on("12.0", "cuda12@1.23.0"), "unsupported_gpu", "12.0", "install cuda13@");
}

TEST(Diagnose, AReadyProviderHasNoRemedyButMayHaveACaveat) {
  Evidence evidence = tried("cuda12");
  evidence.failure = "";
  const auto report = diagnose(nvidia("12.0", "570.86"), kCuda, evidence);
  expect_report(report, "ready", "PTX", "");
  EXPECT_EQ(report.remedy, "");
  EXPECT_EQ(diagnose(nvidia("8.6", "570.86"), kCuda, evidence).reason, "");
}

TEST(Diagnose, WithNothingInTheWayTheProvidersOwnErrorIsGiven) {
  expect_report(diagnose(nvidia("8.6", "580.65"), kCuda, tried("cuda13")), "failed", "error 35",
                "nvidia-smi");
}

TEST(Diagnose, HiddenGpusAreToldFromAbsentOnes) {
  Hardware hardware = nvidia("8.6", "580.65");
  hardware.nvidia_hidden = true;
  expect_report(diagnose(hardware, kCuda, tried("cuda13")), "no_device", "hides", "unset");
  expect_report(diagnose(hardware, kMiGraphX, {}), "no_device", "no AMD", "another provider");
}

TEST(Diagnose, HardwareWithoutARuntimeIsToldWhichToInstall) {
  expect_report(diagnose(nvidia("6.1", "580.65"), kCuda, {}), "no_runtime", "", "install cuda12@");
  expect_report(diagnose(with_gpu(Vendor::amd), kMiGraphX, {}), "no_runtime", "",
                "install migraphx");
  expect_report(diagnose(with_gpu(Vendor::intel), kOpenVino, {}), "no_runtime", "",
                "install openvino");
  expect_report(diagnose(with_gpu(Vendor::amd, "windows-x64"), kDirectMl, {}), "no_runtime", "",
                "install directml");
}

TEST(Diagnose, AMacHasCoreMlAndNoCuda) {
  const Hardware mac = with_gpu(Vendor::apple, "macos-arm64");
  expect_report(diagnose(mac, kCoreMl, {}), "no_runtime", "", "install cpu");
  expect_report(diagnose(mac, kCuda, {}), "other_system", "linux and windows", "another provider");
}

TEST(Diagnose, APluginIsNamedBesideItsRuntime) {
  Evidence evidence = tried("plugin-webgpu@0.4.0");
  evidence.runtime = "cpu@1.32.0";
  const auto report = diagnose(machine(), kWebGpu, evidence);
  EXPECT_EQ(report.runtime, "cpu@1.32.0");
  EXPECT_EQ(report.plugin, "plugin-webgpu@0.4.0");
}

}  // namespace
}  // namespace ortune::test
