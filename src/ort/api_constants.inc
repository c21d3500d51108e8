// The enumerators of ONNX Runtime's C API that ortune uses:
//   ORTUNE_ORT_CONSTANT(type, name, value)

// clang-format off
ORTUNE_ORT_CONSTANT(OrtErrorCode,           ORT_INVALID_ARGUMENT,       2)
ORTUNE_ORT_CONSTANT(OrtLoggingLevel,        ORT_LOGGING_LEVEL_VERBOSE,  0)
ORTUNE_ORT_CONSTANT(OrtLoggingLevel,        ORT_LOGGING_LEVEL_WARNING,  2)
ORTUNE_ORT_CONSTANT(OrtLoggingLevel,        ORT_LOGGING_LEVEL_FATAL,    4)
ORTUNE_ORT_CONSTANT(GraphOptimizationLevel, ORT_DISABLE_ALL,            0)
ORTUNE_ORT_CONSTANT(GraphOptimizationLevel, ORT_ENABLE_BASIC,           1)
ORTUNE_ORT_CONSTANT(GraphOptimizationLevel, ORT_ENABLE_EXTENDED,        2)
ORTUNE_ORT_CONSTANT(GraphOptimizationLevel, ORT_ENABLE_ALL,            99)
ORTUNE_ORT_CONSTANT(ONNXType,               ONNX_TYPE_TENSOR,           1)
ORTUNE_ORT_CONSTANT(ONNXType,               ONNX_TYPE_SEQUENCE,         2)
ORTUNE_ORT_CONSTANT(ONNXType,               ONNX_TYPE_MAP,              3)
ORTUNE_ORT_CONSTANT(OrtAllocatorType,       OrtDeviceAllocator,         0)
ORTUNE_ORT_CONSTANT(OrtMemType,             OrtMemTypeDefault,          0)
ORTUNE_ORT_CONSTANT(OrtHardwareDeviceType,  OrtHardwareDeviceType_CPU,  0)
ORTUNE_ORT_CONSTANT(OrtHardwareDeviceType,  OrtHardwareDeviceType_GPU,  1)
ORTUNE_ORT_CONSTANT(OrtHardwareDeviceType,  OrtHardwareDeviceType_NPU,  2)
ORTUNE_ORT_CONSTANT(OrtMemoryInfoDeviceType, OrtMemoryInfoDeviceType_CPU, 0)
ORTUNE_ORT_CONSTANT(OrtCustomOpInputOutputCharacteristic, INPUT_OUTPUT_REQUIRED, 0)
// clang-format on
