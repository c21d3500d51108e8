#include "runtimes/dependencies.h"

#include <algorithm>
#include <map>

#include "base/files.h"
#include "base/named.h"
#include "base/strings.h"
#include "runtimes/installed.h"
#include "support/binaries.h"
#include "support/fixtures.h"

namespace ortune::test {
namespace {

/// A provider for CUDA 12, on a machine whose only libraries are those that the test adds.
class Libraries : public testing::Test {
 protected:
  void SetUp() override {
    if (!platform::name().starts_with("linux")) GTEST_SKIP() << "the stand-ins are ELF files";
    for (const auto& [name, folder] :
         std::map<std::string, std::string>{{"LD_LIBRARY_PATH", "path"},
                                            {"VIRTUAL_ENV", "venv"},
                                            {"CONDA_PREFIX", "conda"},
                                            {"CUDA_HOME", "toolkit"}}) {
      earlier_[name] = platform::get_variable(name.c_str()).value_or("");
      platform::set_variable(name.c_str(), (root_.path() / folder).string().c_str());
    }
    add("runtime/provider.so", {"libcublas.so.12", "libcudart.so.12", "libc.so.6"});
  }

  void TearDown() override {
    for (const auto& [name, value] : earlier_) platform::set_variable(name.c_str(), value.c_str());
  }

  static std::string site(const std::string& file) {
    return "venv/lib/python3.12/site-packages/" + file;
  }

  fs::path add(const std::string& file, const std::vector<std::string>& needed = {}) {
    return write(file, elf({.soname = fs::path(file).filename().string(), .needed = needed}));
  }

  fs::path write(const std::string& file, const std::string& content) {
    return root_.write(file, content);
  }

  fs::path add_to_store(const std::string& package, const std::string& name) {
    const RuntimeBuild build{.flavour = package,
                             .version = "1.0",
                             .platform = std::string(platform::name()),
                             .origin = "wheel",
                             .sha256 = std::string(64, '0')};
    fs::path file = add("store/runtimes/" + build.platform + "/" + build.id() + "/" + name);
    write_manifest({.build = build, .files = {{name, fs::file_size(file)}}}, file.parent_path());
    return file;
  }

  [[nodiscard]] std::vector<Dependency> find() const {
    auto folders = library_folders(Context({.home = root_.path() / "store"}));
    std::erase_if(folders, [&](const LibraryFolder& each) {
      return !each.path.string().starts_with(root_.path().string());
    });
    const Needs needs{.library = root_.path() / "runtime/provider.so",
                      .driver = "libcuda.so.0",  // The real one may be loaded already.
                      .on_use = {"libcudnn.so.9"},
                      .optional = {"nvrtc"}};
    return find_dependencies(needs, folders).libraries;
  }

  [[nodiscard]] Dependency find(const std::string& name) const {
    const std::vector<Dependency> all = find();
    return all.at(
        static_cast<std::size_t>(std::ranges::find(all, name, &Dependency::name) - all.begin()));
  }

 private:
  Scratch root_;
  std::map<std::string, std::string> earlier_;
};

TEST_F(Libraries, AllThatAreMissingAreReportedAtOnce) {
  const std::vector<Dependency> all = find();
  EXPECT_THAT(names_of(all),
              ElementsAre("libcuda.so.0", "libcublas.so.12", "libcudart.so.12", "libcudnn.so.9"));
  for (const Dependency& each : all) EXPECT_EQ(each.path, "");
}

TEST_F(Libraries, EachComesAfterThoseThatItNeeds) {
  add("conda/lib/libcudart.so.12");
  add("conda/lib/libcublas.so.12", {"libcublasLt.so.12"});
  add("conda/lib/libcublasLt.so.12", {"libcublas.so.12"});
  add("conda/lib/libnvrtc.alt.so.12");
  add("conda/lib/libnvrtc.so.12");
  add("conda/lib/libcudnn.so.9");
  EXPECT_THAT(names_of(find()), ElementsAre("libcuda.so.0", "libcublasLt.so.12", "libcublas.so.12",
                                            "libcudart.so.12", "libnvrtc.so.12", "libcudnn.so.9"));
}

TEST_F(Libraries, ThePlacesAreSearchedInOrder) {
  const auto expect_taken = [&](const fs::path& file, const char* place) {
    EXPECT_EQ(find("libcublas.so.12").path, file);
    EXPECT_EQ(find("libcublas.so.12").place, place);
  };
  expect_taken(add("toolkit/lib64/libcublas.so.12"), "toolkit");
  expect_taken(add("conda/lib/libcublas.so.12"), "conda");
  expect_taken(add(site("torch/lib/libcublas.so.12")), "PyTorch");
  expect_taken(add(site("nvidia/cublas/lib/libcublas.so.12")), "PyTorch's NVIDIA wheels");
  expect_taken(add("path/libcublas.so.12"), "library path");
  expect_taken(add_to_store("nvidia-cublas-cu12", "libcublas.so.12"), "store");
}

TEST_F(Libraries, AToolkitOfAnotherMajorIsNamedButNotTaken) {
  const fs::path newer = add(site("nvidia/cu13/lib/libcudart.so.13"));
  EXPECT_EQ(find("libcudart.so.12").path, "");
  EXPECT_EQ(find("libcudart.so.12").other_version, newer);
}

TEST_F(Libraries, CuDnnForAnotherCudaIsNotTakenThoughItsNameIsTheSame) {
  const fs::path in_wheel = add(site("nvidia/cudnn/lib/libcudnn.so.9"));
  EXPECT_EQ(find("libcudnn.so.9").place, "NVIDIA wheels");
  write(site("nvidia_cudnn_cu13-9.19.0.56.dist-info/RECORD"), "");
  EXPECT_EQ(find("libcudnn.so.9").path, "");
  EXPECT_EQ(find("libcudnn.so.9").other_version, in_wheel);

  add_to_store("nvidia-cudnn-cu13", "libcudnn.so.9");
  add("conda/lib/libcudnn.so.9");
  add("conda/lib/libcudart.so.13");
  EXPECT_EQ(find("libcudnn.so.9").path, "");
}

TEST_F(Libraries, OnlyADriverThatTheLoaderFindsCounts) {
  add("conda/lib/libcublas.so.12", {"libnvidia-ml.so.0"});
  for (const std::string name : {"libcuda.so.0", "libnvidia-ml.so.0"}) {
    add("conda/lib/" + name);
    EXPECT_EQ(find(name).path, "");
    const fs::path real = add("path/" + name);
    EXPECT_EQ(find(name).path, real);
  }
}

TEST_F(Libraries, StubsAreIgnoredEvenOnTheLibraryPath) {
  const fs::path stubs = add("toolkit/lib64/stubs/libcuda.so.0").parent_path();
  platform::set_variable("LD_LIBRARY_PATH", stubs.string().c_str());
  EXPECT_EQ(find("libcuda.so.0").path, "");
}

TEST_F(Libraries, ALibraryForAnotherProcessorIsPassedOver) {
  write("path/libcublas.so.12", elf({.arm = !Tables().arm}));
  const fs::path right = add("conda/lib/libcublas.so.12");
  EXPECT_EQ(find("libcublas.so.12").path, right);
}

TEST_F(Libraries, ARunPathIsFollowed) {
  write("runtime/provider.so", elf({.needed = {"libown.so.1"}, .run_path = "$ORIGIN/../libs"}));
  const fs::path own = add("libs/libown.so.1");
  EXPECT_EQ(find("libown.so.1").path, own);
}

}  // namespace
}  // namespace ortune::test
