#include "abi/host/kernel_context.h"

#include <algorithm>
#include <cstdint>
#include <limits>

#include "abi/host/slots.h"
#include "abi/objects/allocator.h"
#include "abi/objects/slot.h"
#include "runtime/base/arithmetic.h"
#include "runtime/base/status.h"

using ::ortolan::DataType;
using ::ortolan::Invalid;
using ::ortolan::ShapeString;
using ::ortolan::Tensor;
using ::ortolan::capi::IsPacked;

absl::Status OrtKernelContext::BindInputs() {
  inputs_.reserve(run_.num_inputs());
  for (int i = 0; i < run_.num_inputs(); ++i) {
    if (!run_.has_input(i)) {
      inputs_.emplace_back();
    } else if (const Tensor& input = run_.input(i); IsPacked(input.type())) {
      ABSL_ASSIGN_OR_RETURN(inputs_.emplace_back(),
                            OrtValue::FromRuntime(input));
    } else {
      inputs_.emplace_back(input.type(), input.shape(), input.mutable_data());
    }
  }
  return absl::OkStatus();
}

absl::Status OrtKernelContext::FinishOutputs(
    const ortolan::Parameters& parameters) {
  for (int i = 0; i < run_.num_outputs(); ++i) {
    const bool optional =
        parameters.For(i).kind == ortolan::Parameter::Kind::kOptional;
    if (optional && !run_.has_output(i)) continue;
    const OrtValue& output = outputs_[i];
    if (!output.is_tensor()) {
      return absl::FailedPreconditionError(
          absl::StrCat("the kernel did not set output ", i, " \"",
                       info_.outputs[i].name, "\""));
    }
    if (!run_.has_output(i)) continue;
    if (IsPacked(output.element_type())) {
      ABSL_ASSIGN_OR_RETURN(const Tensor unpacked,
                            run_.AllocateOutput(i, output.shape()));
      output.CopyTo(unpacked);
    } else if (output.element_type() == DataType::kBool) {
      // Makes every true 1.
      output.CopyTo(run_.output(i));
    }
  }
  return absl::OkStatus();
}

const OrtValue* OrtKernelContext::Input(size_t index) const {
  return index < inputs_.size() && inputs_[index].is_tensor() ? &inputs_[index]
                                                              : nullptr;
}

absl::StatusOr<OrtValue*> OrtKernelContext::Output(size_t index,
                                                   ortolan::ShapeView shape) {
  if (index >= outputs_.size() || info_.outputs[index].name.empty())
    return nullptr;
  OrtValue& output = outputs_[index];
  const DataType type = info_.outputs[index].type.element;
  if (output.is_tensor()) {
    if (shape != output.shape()) {
      return Invalid("output ", index, " already has shape ",
                     ShapeString(output.shape()), ", not ", ShapeString(shape));
    }
  } else if (IsPacked(type) || !run_.has_output(static_cast<int>(index))) {
    ABSL_ASSIGN_OR_RETURN(
        output,
        OrtValue::Allocate(type, shape, ortolan::capi::DefaultAllocator()));
  } else {
    ABSL_ASSIGN_OR_RETURN(const Tensor tensor,
                          run_.AllocateOutput(static_cast<int>(index), shape));
    output = OrtValue(type, shape, tensor.mutable_data());
  }
  return &output;
}

namespace ortolan {
namespace {

// Evens out uneven iterations without paying for a task per iteration.
constexpr int64_t kBatchesPerThread = 16;

void KernelContext_GetInputCount(const OrtKernelContext& context, size_t& out) {
  out = context.info().inputs.size();
}

void KernelContext_GetOutputCount(const OrtKernelContext& context,
                                  size_t& out) {
  out = context.info().outputs.size();
}

void KernelContext_GetInput(const OrtKernelContext& context, size_t index,
                            const OrtValue*& out) {
  out = context.Input(index);
}

absl::Status KernelContext_GetOutput(OrtKernelContext& context, size_t index,
                                     const int64_t* dims, size_t rank,
                                     OrtValue*& out) {
  out = nullptr;
  if (dims == nullptr && rank > 0)
    return Invalid("the dimensions of output ", index, " are null");
  if (rank > kMaxRank)
    return Invalid("output ", index, " has rank ", rank, ", but at most ",
                   kMaxRank, " is supported");
  ABSL_ASSIGN_OR_RETURN(out, context.Output(index, {dims, rank}));
  return absl::OkStatus();
}

absl::Status KernelContext_ParallelFor(const OrtKernelContext& context,
                                       void (*body)(void*, size_t),
                                       size_t total, size_t max_batches,
                                       void* data) {
  if (total == 0) return absl::OkStatus();
  if (body == nullptr) return Invalid("ParallelFor's function is null");
  if (total > std::numeric_limits<int64_t>::max())
    return Invalid("ParallelFor cannot run ", total, " iterations");
  const size_t wanted = max_batches == 0
                            ? context.run().threads() * kBatchesPerThread
                            : max_batches;
  const auto batches = static_cast<int64_t>(std::min(total, wanted));
  context.run().ParallelFor(batches, [&](int64_t batch, int) {
    const IndexRange range =
        SplitEvenly(static_cast<int64_t>(total), batches, batch);
    for (int64_t i = range.begin; i < range.end; ++i) body(data, i);
  });
  return absl::OkStatus();
}

absl::Status KernelContext_GetAllocator(const OrtKernelContext&,
                                        const OrtMemoryInfo& memory,
                                        OrtAllocator*& out) {
  ABSL_RETURN_IF_ERROR(capi::CheckHostMemory(memory));
  out = &capi::DefaultAllocator();
  return absl::OkStatus();
}

// The kernel frees it through the allocator above.
absl::Status KernelContext_GetScratchBuffer(const OrtKernelContext&,
                                            const OrtMemoryInfo& memory,
                                            size_t bytes, void*& out) {
  ABSL_RETURN_IF_ERROR(capi::CheckHostMemory(memory));
  ABSL_ASSIGN_OR_RETURN(auto buffer,
                        capi::AllocateWith(capi::DefaultAllocator(), bytes));
  out = buffer.release();
  return absl::OkStatus();
}

void KernelContext_GetLogger(const OrtKernelContext& context,
                             const OrtLogger*& out) {
  out = &context.info().session->logger;
}

// The CPU has no streams.
template <typename Stream>
void GetStream(const OrtKernelContext&, Stream*& out) {
  out = nullptr;
}

absl::Status KernelContext_GetResource(const OrtKernelContext&, int /*version*/,
                                       int id, void*& out) {
  out = nullptr;
  return Invalid("resource ", id,
                 " belongs to a device's stream, and the CPU has none");
}

// An output's memory is chosen once the kernel gives its shape.
void KernelContext_GetPreallocatedOutput(const OrtKernelContext&,
                                         size_t /*index*/, OrtValue*& out) {
  out = nullptr;
}

}  // namespace

void FillKernelContextSlots(capi::ApiTable& api) {
  ORTOLAN_SLOT(api, KernelContext_GetInputCount);
  ORTOLAN_SLOT(api, KernelContext_GetOutputCount);
  ORTOLAN_SLOT(api, KernelContext_GetInput);
  ORTOLAN_SLOT(api, KernelContext_GetOutput);
  ORTOLAN_SLOT(api, KernelContext_ParallelFor);
  ORTOLAN_SLOT(api, KernelContext_GetAllocator);
  ORTOLAN_SLOT(api, KernelContext_GetScratchBuffer);
  ORTOLAN_SLOT(api, KernelContext_GetLogger);
  ORTOLAN_SLOT_AS(api, KernelContext_GetGPUComputeStream, GetStream<void>);
  ORTOLAN_SLOT_AS(api, KernelContext_GetSyncStream, GetStream<OrtSyncStream>);
  ORTOLAN_SLOT(api, KernelContext_GetResource);
  ORTOLAN_SLOT(api, KernelContext_GetPreallocatedOutput);
}

}  // namespace ortolan
