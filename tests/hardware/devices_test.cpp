#include "hardware/devices.h"

#include "base/files.h"
#include "hardware/cuda.h"
#include "hardware/machine.h"
#include "support/fixtures.h"
#include "support/machines.h"

namespace ortune::test {
namespace {

fs::path add_device(Scratch& root, const std::string& slot, const char* vendor, const char* kind) {
  const std::string folder = "sys/bus/pci/devices/" + slot;
  root.write(folder + "/vendor", vendor);
  root.write(folder + "/device", "0x1234\n");
  return root.write(folder + "/class", kind).parent_path();
}

TEST(Devices, GpusAndAcceleratorsAreToldFromTheRestOfTheBus) {
  Scratch root;
  fs::create_symlink("../drivers/nouveau",
                     add_device(root, "1", "0x10de\n", "0x030200\n") / "driver");
  add_device(root, "2", "0x10de\n", "0x040300\n");  // The same card's sound.
  write_file(add_device(root, "3", "0x1002\n", "0x030000\n") / "mem_info_vram_total", "4096\n");
  add_device(root, "4", "0x1a03\n", "0x030000\n");  // Two consoles of servers.
  add_device(root, "5", "0x19e5\n", "0x030000\n");
  add_device(root, "6", "0x19e5\n", "0x120000\n");
  Hardware hardware;
  read_devices(hardware, root.path());
  ASSERT_EQ(hardware.gpus.size(), 3U);
  EXPECT_EQ(hardware.gpus[0].vendor, Vendor::nvidia);
  EXPECT_EQ(hardware.gpus[0].kernel_driver, "nouveau");
  EXPECT_EQ(hardware.gpus[1].memory, 4096U);
  EXPECT_EQ(hardware.gpus[2].name, "Huawei accelerator 0x1234");
  EXPECT_FALSE(hardware.container);
}

TEST(Devices, DriversAndContainersShowInFiles) {
  Scratch root;
  root.write("proc/driver/nvidia/version",
             "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  580.65.06  Release Build\n");
  root.write("opt/rocm/.info/version", "7.2.0-43\n");
  root.write(".dockerenv", "");
  Hardware hardware;
  read_devices(hardware, root.path());
  EXPECT_EQ(hardware.nvidia_driver, "580.65.06");
  EXPECT_EQ(hardware.rocm, "7.2.0-43");
  EXPECT_TRUE(hardware.container);
}

TEST(Cores, TheLeastOfCoresAffinityAndQuotaIsUsable) {
  EXPECT_EQ(usable_cores(32, 64, std::nullopt), 32);
  EXPECT_EQ(usable_cores(32, 4, 8.0), 4);
  EXPECT_EQ(usable_cores(32, 64, 2.5), 2);
  EXPECT_EQ(usable_cores(32, 64, 0.25), 1);
}

TEST(GpuFit, EachKindOfTargetHasItsOwnReach) {
  EXPECT_EQ(gpu_fit("sm_80", "8.6"), GpuFit::native);
  EXPECT_EQ(gpu_fit("sm_86", "8.0"), GpuFit::none);
  EXPECT_EQ(gpu_fit("sm_86", "9.0"), GpuFit::none);
  EXPECT_EQ(gpu_fit("sm_120a", "12.1"), GpuFit::none);
  EXPECT_EQ(gpu_fit("sm_120f", "12.1"), GpuFit::native);
  EXPECT_EQ(gpu_fit("compute_90", "12.0"), GpuFit::compiled_on_use);
  EXPECT_EQ(gpu_fit("compute_90a", "12.0"), GpuFit::none);
}

TEST(Description, WhatIsWrittenIsReadBack) {
  Hardware hardware = nvidia("8.6", "580.65.06");
  hardware.cpu_quota = 1.5;
  hardware.machine.features = {"avx2"};
  Scratch folder;
  const std::string text = hardware.to_json();
  EXPECT_EQ(Hardware::load(folder.write("a.json", text)).to_json(), text);
  EXPECT_EQ(Hardware::load(folder.write("b.json", "{\"hardware\": " + text + "}")).to_json(), text);
}

TEST(Description, AMistakeIsNamedAndNotTakenForAnotherMachine) {
  Scratch folder;
  const auto expect_refused = [&](const std::string& members, const char* part) {
    const fs::path file = folder.write("a.json", R"({"platform": "linux-x64", )" + members + "}");
    expect_error(ErrorCode::invalid_input, part, [&] { Hardware::load(file); });
  };
  expect_refused(R"("nvidia-driver": "580")", "did you mean `nvidia_driver`");
  expect_refused(R"("nvidia_driver": "R580")", "`R580` is not a version");
  expect_refused(R"("nvidia_driver": 580)", "`nvidia_driver`");
  expect_refused(R"("gpus": [{"vendor": "nvidia", "computeCapability": "8.6"}])", "did you mean");
  expect_refused(R"("gpus": [{"vendor": "nvidia", "compute_capability": "86"}])", "such as 8.6");
}

}  // namespace
}  // namespace ortune::test
