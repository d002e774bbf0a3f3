// The entry points of every generated library. They present its kernels as ONNX
// Runtime custom operators.
//
// An operator's outputs are the buffers that its kernel writes. Its inputs are
// the other parameters, followed by an int64 scalar for each size that only
// outputs have.

#include <pthread.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>

#include "onnxruntime_c_api.h"
#include "python/ortolan/script/native/kernel_abi.h"
#include "python/ortolan/script/native/signature.h"

// One for each instruction set that the library was compiled for.
extern "C" {
[[gnu::weak,
  gnu::visibility(
      "hidden")]] extern const ortolan::script::Library ortolan_baseline;
[[gnu::weak, gnu::visibility(
                 "hidden")]] extern const ortolan::script::Library ortolan_avx2;
[[gnu::weak,
  gnu::visibility(
      "hidden")]] extern const ortolan::script::Library ortolan_avx512;
}

#define ORTOLAN_RETURN_IF_FAILED(call)             \
  do {                                             \
    if (OrtStatus* status = (call)) return status; \
  } while (false)

namespace ortolan::script {
namespace {

// The first that has KernelContext_ParallelFor.
constexpr uint32_t kApiVersion = 17;

const Library* BestLibrary() {
  const Library* const variants[] = {&ortolan_baseline, &ortolan_avx2,
                                     &ortolan_avx512};
  for (int i = static_cast<int>(BestInstructionSet()); i >= 0; --i) {
    if (variants[i] != nullptr) return variants[i];
  }
  return nullptr;
}

struct Operator : OrtCustomOp {
  const OrtApi* api;
  const Kernel* kernel;
  // Positions among the kernel's parameters, and among its sizes.
  int inputs[kMaxParameters];
  int outputs[kMaxParameters];
  int free_sizes[kMaxSizes];
  size_t input_count;
  size_t output_count;
  size_t free_size_count;
};

const Operator& Self(const OrtCustomOp* op) {
  return *static_cast<const Operator*>(op);
}

ONNXTensorElementDataType TypeOf(const Operator& op, int parameter) {
  return static_cast<ONNXTensorElementDataType>(
      op.kernel->parameters[parameter].type);
}

struct HostedCall : Call {
  const OrtApi* api;
  OrtKernelContext* context;
};

void ParallelForOnHost(Call& call, Call::Task task, size_t count, void* data) {
  const auto& hosted = static_cast<HostedCall&>(call);
  if (OrtStatus* status = hosted.api->KernelContext_ParallelFor(
          hosted.context, task, count, 0, data)) {
    call.Fail(Fault::kAssertion, "%s", hosted.api->GetErrorMessage(status));
    hosted.api->ReleaseStatus(status);
  }
}

OrtStatus* Report(const Operator& op, const Call& call) {
  char message[2 * sizeof(call.message)];
  std::snprintf(message, sizeof(message), "kernel \"%s\": %s", op.kernel->name,
                call.message);
  return op.api->CreateStatus(
      call.fault == Fault::kMemory ? ORT_FAIL : ORT_INVALID_ARGUMENT, message);
}

// The host has checked the element type. Keeps only the first kMaxBufferRank
// dimensions.
OrtStatus* ReadInput(const OrtApi& api, OrtKernelContext* context, size_t index,
                     void*& data, int& rank, int64_t* shape) {
  const OrtValue* value = nullptr;
  ORTOLAN_RETURN_IF_FAILED(api.KernelContext_GetInput(context, index, &value));
  ORTOLAN_RETURN_IF_FAILED(
      api.GetTensorMutableData(const_cast<OrtValue*>(value), &data));
  OrtTensorTypeAndShapeInfo* info = nullptr;
  ORTOLAN_RETURN_IF_FAILED(api.GetTensorTypeAndShape(value, &info));
  size_t count = 0;
  OrtStatus* status = api.GetDimensionsCount(info, &count);
  if (status == nullptr && count <= kMaxBufferRank)
    status = api.GetDimensions(info, shape, count);
  api.ReleaseTensorTypeAndShapeInfo(info);
  rank = static_cast<int>(count);
  return status;
}

OrtStatus* Compute(void* state, OrtKernelContext* context) {
  const Operator& op = *static_cast<const Operator*>(state);
  const OrtApi& api = *op.api;
  const Kernel& kernel = *op.kernel;
  HostedCall call;
  call.parallel_for = ParallelForOnHost;
  call.api = op.api;
  call.context = context;

  Arguments arguments;
  for (size_t i = 0; i < op.input_count; ++i) {
    const int p = op.inputs[i];
    ORTOLAN_RETURN_IF_FAILED(ReadInput(api, context, i, arguments.data[p],
                                       arguments.rank[p], arguments.shape[p]));
  }
  for (size_t i = 0; i < op.free_size_count; ++i) {
    void* data = nullptr;
    int rank = 0;
    int64_t shape[kMaxBufferRank];
    ORTOLAN_RETURN_IF_FAILED(
        ReadInput(api, context, op.input_count + i, data, rank, shape));
    if (rank != 0) {
      call.Fail(Fault::kShape, "size \"%s\" must be a scalar",
                kernel.sizes[op.free_sizes[i]].name);
      return Report(op, call);
    }
    arguments.sizes[op.free_sizes[i]] = *static_cast<const int64_t*>(data);
  }
  if (!BindSizes(kernel, Outputs::kToBeMade, arguments, call))
    return Report(op, call);

  for (size_t i = 0; i < op.output_count; ++i) {
    const int p = op.outputs[i];
    const Parameter& parameter = kernel.parameters[p];
    OrtValue* value = nullptr;
    ORTOLAN_RETURN_IF_FAILED(api.KernelContext_GetOutput(
        context, i, arguments.shape[p], parameter.rank, &value));
    if (value == nullptr) {
      call.Fail(Fault::kShape, "output \"%s\" cannot be omitted",
                parameter.name);
      return Report(op, call);
    }
    ORTOLAN_RETURN_IF_FAILED(
        api.GetTensorMutableData(value, &arguments.data[p]));
    const size_t bytes = ByteSize(kernel, arguments, p);
    if (!parameter.overwritten && bytes > 0)
      std::memset(arguments.data[p], 0, bytes);
  }
  return kernel.run(call, arguments.data, arguments.sizes) ? nullptr
                                                           : Report(op, call);
}

void Describe(const OrtApi* api, const Kernel& kernel, Operator& op) {
  op.api = api;
  op.kernel = &kernel;
  for (int i = 0; i < kernel.parameter_count; ++i) {
    if (kernel.parameters[i].written) {
      op.outputs[op.output_count++] = i;
    } else {
      op.inputs[op.input_count++] = i;
    }
  }
  for (int i = 0; i < kernel.size_count; ++i) {
    if (kernel.parameters[kernel.sizes[i].parameter].written)
      op.free_sizes[op.free_size_count++] = i;
  }

  op.version = kApiVersion;
  op.GetName = [](const OrtCustomOp* self) { return Self(self).kernel->name; };
  op.GetExecutionProviderType = [](const OrtCustomOp*) {
    return "CPUExecutionProvider";
  };
  op.GetInputTypeCount = [](const OrtCustomOp* self) {
    return Self(self).input_count + Self(self).free_size_count;
  };
  op.GetOutputTypeCount = [](const OrtCustomOp* self) {
    return Self(self).output_count;
  };
  op.GetInputType = [](const OrtCustomOp* self, size_t i) {
    return i < Self(self).input_count ? TypeOf(Self(self), Self(self).inputs[i])
                                      : ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64;
  };
  op.GetOutputType = [](const OrtCustomOp* self, size_t i) {
    return TypeOf(Self(self), Self(self).outputs[i]);
  };
  op.GetInputCharacteristic = [](const OrtCustomOp*, size_t) {
    return INPUT_OUTPUT_REQUIRED;
  };
  op.GetOutputCharacteristic = op.GetInputCharacteristic;
  op.GetInputMemoryType = [](const OrtCustomOp*, size_t) {
    return OrtMemTypeDefault;
  };
  const auto one = [](const OrtCustomOp*) { return 1; };
  op.GetVariadicInputMinArity = op.GetVariadicInputHomogeneity = one;
  op.GetVariadicOutputMinArity = op.GetVariadicOutputHomogeneity = one;
  op.GetStartVersion = one;
  op.GetEndVersion = [](const OrtCustomOp*) { return INT32_MAX; };
  // A kernel has no state of its own.
  op.CreateKernelV2 = [](const OrtCustomOp* self, const OrtApi*,
                         const OrtKernelInfo*, void** state) -> OrtStatus* {
    *state = const_cast<Operator*>(&Self(self));
    return nullptr;
  };
  op.KernelComputeV2 = Compute;
  op.KernelDestroy = [](void*) {};
}

// A domain must outlive its sessions, so each runtime in the process gets one
// that stays, as the library itself does.
struct Registration {
  const OrtApi* api;
  OrtCustomOpDomain* domain;
  Registration* next;
};

OrtStatus* FindDomain(const OrtApi* api, OrtCustomOpDomain*& domain) {
  static Registration* registrations = nullptr;
  for (const Registration* known = registrations; known != nullptr;
       known = known->next) {
    domain = known->domain;
    if (known->api == api) return nullptr;
  }
  const Library* library = BestLibrary();
  if (library == nullptr)
    return api->CreateStatus(ORT_FAIL,
                             "the kernels were compiled for a newer processor");
  void* memory = std::malloc(sizeof(Registration) +
                             library->kernel_count * sizeof(Operator));
  if (memory == nullptr) return api->CreateStatus(ORT_FAIL, "out of memory");
  auto* registration = new (memory) Registration{api, nullptr, registrations};
  auto* operators = reinterpret_cast<Operator*>(registration + 1);

  ORTOLAN_RETURN_IF_FAILED(api->CreateCustomOpDomain(library->domain, &domain));
  for (int i = 0; i < library->kernel_count; ++i) {
    Operator* op = new (operators + i) Operator();
    Describe(api, library->kernels[i], *op);
    if (op->output_count > 0)
      ORTOLAN_RETURN_IF_FAILED(api->CustomOpDomain_Add(domain, op));
  }
  registration->domain = domain;
  registrations = registration;
  return nullptr;
}

}  // namespace

// For callers that have arrays rather than a graph. Null if the processor is
// too old.
extern "C" [[gnu::visibility("default")]] const Library* OrtolanKernels() {
  return BestLibrary();
}

extern "C" [[gnu::visibility("default")]] OrtStatus* RegisterCustomOps(
    OrtSessionOptions* options, const OrtApiBase* api_base) {
  const OrtApi* api = api_base->GetApi(kApiVersion);
  if (api == nullptr)
    return api_base->GetApi(1)->CreateStatus(
        ORT_FAIL, "these kernels need ONNX Runtime 1.17 or later");

  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  OrtCustomOpDomain* domain = nullptr;
  pthread_mutex_lock(&mutex);
  OrtStatus* status = FindDomain(api, domain);
  pthread_mutex_unlock(&mutex);
  return status != nullptr ? status : api->AddCustomOpDomain(options, domain);
}

}  // namespace ortolan::script
