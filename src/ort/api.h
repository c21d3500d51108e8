#pragma once

// ONNX Runtime's C API, declared here because it is loaded at run time and no wheel has its header.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string_view>
#include <type_traits>

namespace ortune::ort {

using std::int64_t;
using std::size_t;

/// UTF-16 on Windows.
using PathChar = std::filesystem::path::value_type;

struct OrtAllocator;
struct OrtApi;
struct OrtCANNProviderOptions;
struct OrtCUDAProviderOptionsV2;
struct OrtCustomOp;
struct OrtCustomOpDomain;
struct OrtDnnlProviderOptions;
struct OrtEnv;
struct OrtEpAssignedNode;
struct OrtEpAssignedSubgraph;
struct OrtEpDevice;
struct OrtHardwareDevice;
struct OrtIoBinding;
struct OrtKernelContext;
struct OrtKernelInfo;
struct OrtMemoryInfo;
struct OrtPrepackedWeightsContainer;
struct OrtRunOptions;
struct OrtSession;
struct OrtSessionOptions;
struct OrtStatus;
struct OrtSyncStream;
struct OrtTensorRTProviderOptionsV2;
struct OrtTensorTypeAndShapeInfo;
struct OrtThreadingOptions;
struct OrtValue;

enum class GraphOptimizationLevel : int {};
enum class ONNXTensorElementDataType : int {};
enum class ONNXType : int {};
enum class OrtAllocatorType : int {};
enum class OrtCustomOpInputOutputCharacteristic : int {};
enum class OrtErrorCode : int {};
enum class OrtHardwareDeviceType : int {};
enum class OrtLoggingLevel : int {};
enum class OrtMemType : int {};
enum class OrtMemoryInfoDeviceType : int {};

using OrtLoggingFunction = void (*)(void* self, OrtLoggingLevel severity, const char* category,
                                    const char* id, const char* location, const char* message);

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names being declared.
#define ORTUNE_ORT_CONSTANT(type, name, value) inline constexpr auto name = type{value};
#include "ort/api_constants.inc"
#undef ORTUNE_ORT_CONSTANT

/// What `OrtGetApiBase` returns.
struct ApiBase {
  const void* const* (*get_api)(std::uint32_t version);
  const char* (*get_version)();
};

inline constexpr int kOldestVersion = 20;

/// The function table of one loaded library. Entries newer than the library are null.
struct Api {
#define ORTUNE_ORT_ENTRY(name, slot, since, ...) std::add_pointer_t<__VA_ARGS__> name = nullptr;

#include "ort/api_table.inc"
#undef ORTUNE_ORT_ENTRY
  // NOLINTEND(bugprone-macro-parentheses)

  /// Release 1.N has API version N.
  Api(const ApiBase& base, int version);

  /// Throws Error for a failed call, with ONNX Runtime's own text as the cause.
  void check(OrtStatus* status) const;
};

/// Strips the leading source position and C++ signature from an ONNX Runtime message.
std::string_view tidy_message(std::string_view message);

}  // namespace ortune::ort
