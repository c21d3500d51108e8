#include "hardware/cgroup.h"

#include "support/fixtures.h"

namespace ortune::test {
namespace {

TEST(Cgroup, Version2TakesTheTightestAncestor) {
  Scratch root;
  root.write("proc/self/cgroup", "0::/pods/web\n");
  root.write("sys/fs/cgroup/pods/cpu.max", "250000 100000\n");
  root.write("sys/fs/cgroup/pods/web/cpu.max", "max 100000\n");
  root.write("sys/fs/cgroup/pods/web/memory.max", "1048576\n");
  const CgroupLimits limits = read_cgroup_limits(root.path());
  EXPECT_EQ(limits.cpus, 2.5);
  EXPECT_EQ(limits.memory, 1048576U);
}

TEST(Cgroup, Version1IsFoundAtTheTopOfAContainersMount) {
  Scratch root;
  root.write("proc/self/cgroup", "5:cpuset:/docker/1f\n4:cpu,cpuacct:/docker/1f\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "300000\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(read_cgroup_limits(root.path()).cpus, 3.0);
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(read_cgroup_limits(root.path()).cpus, std::nullopt);
}

}  // namespace
}  // namespace ortune::test
