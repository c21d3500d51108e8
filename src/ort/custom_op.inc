// The fields of a custom operator that follow its version, in order:
//   ORTUNE_ORT_CALLBACK(name, signature)

// clang-format off
ORTUNE_ORT_CALLBACK(CreateKernel,                 void*(const OrtCustomOp*, const OrtApi*, const OrtKernelInfo*))
ORTUNE_ORT_CALLBACK(GetName,                      const char*(const OrtCustomOp*))
ORTUNE_ORT_CALLBACK(GetExecutionProviderType,     const char*(const OrtCustomOp*))
ORTUNE_ORT_CALLBACK(GetInputType,                 ONNXTensorElementDataType(const OrtCustomOp*, size_t))
ORTUNE_ORT_CALLBACK(GetInputTypeCount,            size_t(const OrtCustomOp*))
ORTUNE_ORT_CALLBACK(GetOutputType,                ONNXTensorElementDataType(const OrtCustomOp*, size_t))
ORTUNE_ORT_CALLBACK(GetOutputTypeCount,           size_t(const OrtCustomOp*))
ORTUNE_ORT_CALLBACK(KernelCompute,                void(void*, OrtKernelContext*))
ORTUNE_ORT_CALLBACK(KernelDestroy,                void(void*))
ORTUNE_ORT_CALLBACK(GetInputCharacteristic,       OrtCustomOpInputOutputCharacteristic(const OrtCustomOp*, size_t))
ORTUNE_ORT_CALLBACK(GetOutputCharacteristic,      OrtCustomOpInputOutputCharacteristic(const OrtCustomOp*, size_t))
ORTUNE_ORT_CALLBACK(GetInputMemoryType,           OrtMemType(const OrtCustomOp*, size_t))
ORTUNE_ORT_CALLBACK(GetVariadicInputMinArity,     int(const OrtCustomOp*))
ORTUNE_ORT_CALLBACK(GetVariadicInputHomogeneity,  int(const OrtCustomOp*))
ORTUNE_ORT_CALLBACK(GetVariadicOutputMinArity,    int(const OrtCustomOp*))
ORTUNE_ORT_CALLBACK(GetVariadicOutputHomogeneity, int(const OrtCustomOp*))
ORTUNE_ORT_CALLBACK(CreateKernelV2,               OrtStatus*(const OrtCustomOp*, const OrtApi*, const OrtKernelInfo*, void**))
ORTUNE_ORT_CALLBACK(KernelComputeV2,              OrtStatus*(void*, OrtKernelContext*))
// clang-format on
