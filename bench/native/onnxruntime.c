/* The contender ONNX Runtime, at the level of graph optimization LEVEL. */
#include "contender.h"

#include <onnxruntime_c_api.h>
#include <stdlib.h>

enum { MOST_RANK = 8 };

static const OrtApi *api;
static OrtSession *session;
static OrtIoBinding *binding;

static void check(OrtStatus *status)
{
    if (status)
        fail(api->GetErrorMessage(status));
}

static OrtValue *wrap(tensor x, const OrtTypeInfo *type)
{
    const OrtTensorTypeAndShapeInfo *info;
    ONNXTensorElementDataType dtype;
    int64_t shape[MOST_RANK];
    size_t rank;
    OrtMemoryInfo *memory;
    OrtValue *value;
    check(api->CastTypeInfoToTensorInfo(type, &info));
    check(api->GetTensorElementType(info, &dtype));
    check(api->GetDimensionsCount(info, &rank));
    check(api->GetDimensions(info, shape, MOST_RANK));
    check(api->CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &memory));
    check(api->CreateTensorWithDataAsOrtValue(memory, x.data, x.size, shape, rank, dtype, &value));
    return value;
}

void prepare(const char *model, const tensor *tensors, int count, int threads)
{
    OrtEnv *environment;
    OrtSessionOptions *options;
    OrtAllocator *allocator;
    setenv("ORT_DISABLE_TELEMETRY", "1", 1);
    api = OrtGetApiBase()->GetApi(ORT_API_VERSION);
    check(api->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "bench", &environment));
    check(api->CreateSessionOptions(&options));
    check(api->SetIntraOpNumThreads(options, threads));
    check(api->SetSessionGraphOptimizationLevel(options, LEVEL));
    check(api->CreateSession(environment, model, options, &session));
    check(api->CreateIoBinding(session, &binding));
    check(api->GetAllocatorWithDefaultOptions(&allocator));

    char *name;
    OrtTypeInfo *type;
    for (size_t i = 0; i + 1 < (size_t)count; i++) {
        check(api->SessionGetInputName(session, i, allocator, &name));
        check(api->SessionGetInputTypeInfo(session, i, &type));
        check(api->BindInput(binding, name, wrap(tensors[i], type)));
    }
    check(api->SessionGetOutputName(session, 0, allocator, &name));
    check(api->SessionGetOutputTypeInfo(session, 0, &type));
    check(api->BindOutput(binding, name, wrap(tensors[count - 1], type)));
}

void run(void)
{
    check(api->RunWithBinding(session, NULL, binding));
}
