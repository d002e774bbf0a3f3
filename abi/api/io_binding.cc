#include <algorithm>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "abi/api/run.h"
#include "abi/api/session.h"
#include "abi/api/topics.h"
#include "abi/objects/allocator.h"
#include "abi/objects/slot.h"
#include "abi/objects/value.h"
#include "runtime/base/status.h"

struct OrtIoBinding {
  struct Entry {
    std::string name;
    OrtValue value;
    // Each run makes a new value, so its shape may change and earlier results
    // stay.
    bool allocate = false;
  };

  const OrtSession* session = nullptr;
  // In the order of first binding.
  std::vector<Entry> inputs;
  // Running changes these, though the API passes the binding as const.
  mutable std::vector<Entry> outputs;
};

namespace ortolan::capi {
namespace {

using Entry = OrtIoBinding::Entry;

void Bind(std::vector<Entry>& entries, Entry entry) {
  const auto bound = std::ranges::find(entries, entry.name, &Entry::name);
  if (bound != entries.end()) {
    *bound = std::move(entry);
  } else {
    entries.push_back(std::move(entry));
  }
}

absl::Status BindInput(OrtIoBinding& binding, std::string_view name,
                       const OrtValue& value) {
  ABSL_RETURN_IF_ERROR(
      WithOrtCode(ORT_FAIL, binding.session->model->InputIndex(name).status()));
  Bind(binding.inputs, {std::string(name), value});
  return absl::OkStatus();
}

void BindOutput(OrtIoBinding& binding, std::string_view name,
                const OrtValue& value) {
  Bind(binding.outputs, {std::string(name), value, !value.is_tensor()});
}

absl::Status BindOutputToDevice(OrtIoBinding& binding, std::string_view name,
                                const OrtMemoryInfo& info) {
  ABSL_RETURN_IF_ERROR(CheckHostMemory(info));
  BindOutput(binding, name, OrtValue());
  return absl::OkStatus();
}

absl::Status RunWithBinding(OrtSession& session, const OrtRunOptions* options,
                            const OrtIoBinding& binding) {
  std::vector<const char*> names;
  std::vector<const OrtValue*> inputs;
  std::vector<OrtValue*> outputs;
  names.reserve(binding.inputs.size() + binding.outputs.size());
  inputs.reserve(binding.inputs.size());
  outputs.reserve(binding.outputs.size());
  for (const Entry& input : binding.inputs) {
    names.push_back(input.name.c_str());
    inputs.push_back(&input.value);
  }
  for (Entry& output : binding.outputs) {
    if (output.allocate) output.value = OrtValue();
    names.push_back(output.name.c_str());
    outputs.push_back(&output.value);
  }
  return Run(session, options, names.data(), inputs.data(), inputs.size(),
             names.data() + inputs.size(), outputs.size(), outputs.data());
}

// The names follow each other in one buffer, without terminators.
absl::Status GetBoundOutputNames(const OrtIoBinding& binding,
                                 OrtAllocator& allocator, char*& buffer,
                                 size_t*& lengths, size_t& count) {
  std::string names;
  for (const Entry& output : binding.outputs) names += output.name;
  ABSL_ASSIGN_OR_RETURN(Allocated<void> text,
                        AllocateWith(allocator, names.size()));
  ABSL_ASSIGN_OR_RETURN(
      Allocated<void> array,
      AllocateWith(allocator, binding.outputs.size() * sizeof(size_t)));
  buffer = static_cast<char*>(text.release());
  lengths = static_cast<size_t*>(array.release());
  count = binding.outputs.size();
  std::ranges::copy(names, buffer);
  for (size_t i = 0; i < count; ++i)
    lengths[i] = binding.outputs[i].name.size();
  return absl::OkStatus();
}

absl::Status GetBoundOutputValues(const OrtIoBinding& binding,
                                  OrtAllocator& allocator, OrtValue**& out,
                                  size_t& count) {
  std::vector<std::unique_ptr<OrtValue>> values;
  for (const Entry& output : binding.outputs)
    values.push_back(std::make_unique<OrtValue>(output.value));
  ABSL_ASSIGN_OR_RETURN(
      Allocated<void> array,
      AllocateWith(allocator, values.size() * sizeof(OrtValue*)));
  out = static_cast<OrtValue**>(array.release());
  count = values.size();
  for (size_t i = 0; i < count; ++i) out[i] = values[i].release();
  return absl::OkStatus();
}

}  // namespace

void FillIoBindingSlots(ApiTable& api) {
  ORTOLAN_SLOT_AS(api, CreateIoBinding,
                  [](OrtSession& session, OrtIoBinding*& out) {
                    out = new OrtIoBinding{&session};
                  });
  ORTOLAN_RELEASE_SLOT(api, IoBinding);
  ORTOLAN_SLOT(api, BindInput);
  ORTOLAN_SLOT(api, BindOutput);
  ORTOLAN_SLOT(api, BindOutputToDevice);
  ORTOLAN_SLOT(api, RunWithBinding);
  ORTOLAN_SLOT(api, GetBoundOutputNames);
  ORTOLAN_SLOT(api, GetBoundOutputValues);
  ORTOLAN_SLOT_AS(api, ClearBoundInputs,
                  [](OrtIoBinding& binding) { binding.inputs.clear(); });
  ORTOLAN_SLOT_AS(api, ClearBoundOutputs,
                  [](OrtIoBinding& binding) { binding.outputs.clear(); });
  // Host memory is always up to date.
  ORTOLAN_SLOT_AS(api, SynchronizeBoundInputs, [](OrtIoBinding&) {});
  ORTOLAN_SLOT_AS(api, SynchronizeBoundOutputs, [](OrtIoBinding&) {});
}

}  // namespace ortolan::capi
