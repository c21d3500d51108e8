#include "runtimes/choose.h"

#include "runtimes/catalogue.h"
#include "support/fixtures.h"
#include "support/machines.h"

namespace ortune::test {
namespace {

using testing::Not;

struct Chosen {
  std::vector<std::string> ids;
  std::string why;
};

Chosen choose(const Hardware& hardware, std::vector<RuntimeBuild> offers = {}) {
  for (const RuntimeInfo& each : available_runtimes(hardware.machine.platform)) {
    offers.push_back(each.build);
  }
  const Choice choice = choose_runtime(hardware, offers);
  Chosen chosen;
  for (const RuntimeBuild& build : choice.builds) chosen.ids.push_back(build.id());
  for (const std::string& reason : choice.reasons) chosen.why += reason + " ";
  return chosen;
}

std::string newest(const char* flavour, const char* platform = "linux-x64") {
  return find_entry({flavour}, platform)->build().id();
}

void expect_choice(const Hardware& hardware, const std::string& id, const char* why) {
  const Chosen chosen = choose(hardware);
  EXPECT_THAT(chosen.ids, ElementsAre(id));
  EXPECT_THAT(chosen.why, HasSubstr(why));
}

TEST(Choose, NoGpuGetsTheCpu) { expect_choice(machine(), newest("cpu"), "No GPU was found"); }

TEST(Choose, ADriverWithoutAGpuGetsTheCpu) {
  Hardware hardware = machine();
  hardware.nvidia_driver = "580.65.06";
  expect_choice(hardware, newest("cpu"), "No GPU was found");
}

TEST(Choose, AGpuWithoutADriverGetsTheCpu) {
  expect_choice(with_gpu(Vendor::nvidia), newest("cpu"), "driver does not answer");
}

TEST(Choose, TheDriverDecidesTheCudaMajor) {
  expect_choice(nvidia("8.6", "580.65.06"), newest("cuda13"), "runs CUDA 13");
  expect_choice(nvidia("8.6", "535.183.01"), newest("cuda12"), "need driver 580");
  expect_choice(nvidia("8.6", "470.256.02"), newest("cpu"), "too old: cuda12 needs 525");
}

TEST(Choose, PascalStaysOnCuda12WhateverTheDriver) {
  expect_choice(nvidia("6.1", "580.65.06"), newest("cuda12"), "CUDA 13 builds have no code");
}

TEST(Choose, LateMaxwellGetsTheLastBuildWithCodeForIt) {
  expect_choice(nvidia("5.2", "550.54"), "cuda12@1.20.2", "the last cuda12 build");
}

TEST(Choose, AGpuTooOldForAnyBuildIsToldTheLastThatFits) {
  expect_choice(nvidia("5.0", "550.54"), newest("cpu"), "The last that fits is cuda11@1.14.1");
  EXPECT_THAT(choose(nvidia("3.7", "470.256.02")).why, Not(HasSubstr("Update")));
}

TEST(Choose, BlackwellGetsABuildWithMachineCodeForIt) {
  expect_choice(nvidia("12.0", "580.65.06"), newest("cuda13"), "has code for");
  expect_choice(nvidia("10.0", "580.65.06"), "cuda13@1.28.0", "last cuda13 build with machine");
}

TEST(Choose, PtxIsTheLastResortAndIsSaidToBe) {
  expect_choice(nvidia("12.0", "570.86"), newest("cuda12"), "PTX");
  expect_choice(nvidia("12.1", "580.65.06"), "cuda13@1.28.0", "PTX");
  EXPECT_THAT(choose(nvidia("12.1", "580.65.06")).why, Not(HasSubstr("machine code")));
}

TEST(Choose, TheNewestOfSeveralGpusDecides) {
  Hardware hardware = nvidia("6.1", "580.65.06");
  hardware.gpus.push_back({.vendor = Vendor::nvidia, .name = "new", .compute_capability = "8.9"});
  expect_choice(hardware, newest("cuda13"), "new (compute capability 8.9)");
}

TEST(Choose, ABuildOfOnesOwnWinsOnlyForTheGpusThatItNames) {
  const RuntimeBuild own{.flavour = "mine",
                         .version = "1.24.0",
                         .platform = "linux-x64",
                         .compute_capabilities = {"5.0", "8.6"}};
  EXPECT_THAT(choose(nvidia("5.0", "550.54"), {own}).ids, ElementsAre("mine@1.24.0"));
  EXPECT_THAT(choose(nvidia("8.6", "580.65"), {own}).ids, ElementsAre("mine@1.24.0"));
  EXPECT_THAT(choose(nvidia("8.9", "580.65"), {own}).ids, ElementsAre(newest("cuda13")));
}

TEST(Choose, AppleSiliconGetsTheNewestBuildThatItsMacOsLoads) {
  Hardware mac = with_gpu(Vendor::apple, "macos-arm64");
  mac.system_version = "26.1";
  expect_choice(mac, newest("cpu", "macos-arm64"), "CoreML");
  mac.system_version = "13.6";
  expect_choice(mac, "cpu@1.23.2", "and this system has 13.6");
  mac.system_version = "12.7";
  EXPECT_THAT(choose(mac).ids, ElementsAre());
}

TEST(Choose, AnOldGlibcIsNamed) {
  const Chosen chosen = choose(machine("linux-x64", "2.17"));
  EXPECT_THAT(chosen.ids, ElementsAre());
  EXPECT_THAT(chosen.why, HasSubstr("needs glibc"));
}

TEST(Choose, WindowsGetsCudaForNvidiaAndDirectMlForTheRest) {
  const char* windows = "windows-x64";
  expect_choice(nvidia("8.9", "581.15", windows), newest("cuda13", windows), "CUDA 13");
  expect_choice(with_gpu(Vendor::amd, windows), newest("directml", windows), "DirectX 12");
  expect_choice(nvidia("8.6", "472.12", windows), newest("directml", windows), "too old");
}

TEST(Choose, AmdGetsMiGraphXOnlyWithRocm) {
  Hardware hardware = with_gpu(Vendor::amd);
  expect_choice(hardware, newest("webgpu"), "Vulkan");
  hardware.rocm = "7.2.0";
  expect_choice(hardware, newest("migraphx"), "ROCm 7.2.0");
}

TEST(Choose, OtherVendorsGetTheirOwnProviders) {
  expect_choice(with_gpu(Vendor::intel), newest("openvino"), "Intel");
  expect_choice(with_gpu(Vendor::huawei), newest("cann"), "CANN");
  EXPECT_THAT(choose(with_gpu(Vendor::qualcomm, "linux-arm64")).ids,
              ElementsAre(newest("cpu", "linux-arm64"), newest("plugin-qnn", "linux-arm64")));
}

}  // namespace
}  // namespace ortune::test
