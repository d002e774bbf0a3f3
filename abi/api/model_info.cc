// What a session tells of its model.

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "abi/api/arguments.h"
#include "abi/api/devices.h"
#include "abi/api/session.h"
#include "abi/api/topics.h"
#include "abi/objects/allocator.h"
#include "abi/objects/slot.h"
#include "abi/objects/type_info.h"
#include "runtime/base/status.h"

struct OrtModelMetadata : ortolan::ModelMetadata {};

namespace ortolan::capi {
namespace {

using SpecList = const std::vector<ValueSpec>& (Session::*)() const;

template <SpecList kList>
void GetCount(const OrtSession& session, size_t& out) {
  out = (*session.model.*kList)().size();
}

absl::StatusOr<const ValueSpec*> SpecAt(const std::vector<ValueSpec>& specs,
                                        size_t index) {
  ABSL_RETURN_IF_ERROR(
      WithOrtCode(ORT_FAIL, CheckIndex("index", index, specs.size())));
  return &specs[index];
}

template <SpecList kList>
absl::Status GetName(const OrtSession& session, size_t index,
                     OrtAllocator& allocator, char*& out) {
  ABSL_ASSIGN_OR_RETURN(const ValueSpec* spec,
                        SpecAt((*session.model.*kList)(), index));
  return CopyString(spec->name, allocator, out);
}

template <SpecList kList>
absl::Status GetType(const OrtSession& session, size_t index,
                     OrtTypeInfo*& out) {
  ABSL_ASSIGN_OR_RETURN(const ValueSpec* spec,
                        SpecAt((*session.model.*kList)(), index));
  out = new OrtTypeInfo(*spec);
  return absl::OkStatus();
}

template <std::string ModelMetadata::* kField>
absl::Status GetText(const OrtModelMetadata& metadata, OrtAllocator& allocator,
                     char*& out) {
  return CopyString(metadata.*kField, allocator, out);
}

absl::Status ModelMetadataLookupCustomMetadataMap(
    const OrtModelMetadata& metadata, OrtAllocator& allocator,
    std::string_view key, char*& out) {
  out = nullptr;
  const auto entry = metadata.properties.find(std::string(key));
  return entry != metadata.properties.end()
             ? CopyString(entry->second, allocator, out)
             : absl::OkStatus();
}

absl::Status ModelMetadataGetCustomMetadataMapKeys(
    const OrtModelMetadata& metadata, OrtAllocator& allocator, char**& out,
    int64_t& count) {
  std::vector<std::string_view> keys;
  for (const auto& [key, value] : metadata.properties) keys.push_back(key);
  count = std::ssize(keys);
  return CopyStrings(keys, allocator, out);
}

absl::Status Session_GetEpGraphAssignmentInfo(
    const OrtSession& session, const OrtEpAssignedSubgraph* const*& out,
    size_t& count) {
  if (!session.assignment) {
    return OrtError(
        ORT_FAIL,
        "set the config entry \"session.record_ep_graph_assignment_info\" to "
        "\"1\" first");
  }
  out = session.assignment->pointers.data();
  count = session.assignment->pointers.size();
  return absl::OkStatus();
}

void EpAssignedSubgraph_GetNodes(const OrtEpAssignedSubgraph& subgraph,
                                 const OrtEpAssignedNode* const*& out,
                                 size_t& count) {
  out = &subgraph.nodes;
  count = 1;
}

void FillMetadataSlots(ApiTable& api) {
  ORTOLAN_SLOT_AS(api, SessionGetModelMetadata,
                  [](const OrtSession& session, OrtModelMetadata*& out) {
                    out = new OrtModelMetadata{session.model->metadata()};
                  });
  ORTOLAN_RELEASE_SLOT(api, ModelMetadata);
  ORTOLAN_SLOT_AS(api, ModelMetadataGetProducerName,
                  GetText<&ModelMetadata::producer_name>);
  ORTOLAN_SLOT_AS(api, ModelMetadataGetGraphName,
                  GetText<&ModelMetadata::graph_name>);
  ORTOLAN_SLOT_AS(api, ModelMetadataGetDomain, GetText<&ModelMetadata::domain>);
  ORTOLAN_SLOT_AS(api, ModelMetadataGetDescription,
                  GetText<&ModelMetadata::description>);
  ORTOLAN_SLOT_AS(api, ModelMetadataGetGraphDescription,
                  GetText<&ModelMetadata::graph_description>);
  ORTOLAN_SLOT_AS(api, ModelMetadataGetVersion,
                  [](const OrtModelMetadata& metadata, int64_t& out) {
                    out = metadata.version;
                  });
  ORTOLAN_SLOT(api, ModelMetadataLookupCustomMetadataMap);
  ORTOLAN_SLOT(api, ModelMetadataGetCustomMetadataMapKeys);
}

void FillAssignmentSlots(ApiTable& api) {
  using Node = const OrtEpAssignedNode&;
  ORTOLAN_SLOT(api, Session_GetEpGraphAssignmentInfo);
  ORTOLAN_SLOT_AS(api, EpAssignedSubgraph_GetEpName,
                  [](const OrtEpAssignedSubgraph&, const char*& out) {
                    out = kCpuProvider;
                  });
  ORTOLAN_SLOT(api, EpAssignedSubgraph_GetNodes);
  ORTOLAN_SLOT_AS(api, EpAssignedNode_GetName,
                  [](Node node, const char*& out) { out = node.name.c_str(); });
  ORTOLAN_SLOT_AS(
      api, EpAssignedNode_GetDomain,
      [](Node node, const char*& out) { out = node.domain.c_str(); });
  ORTOLAN_SLOT_AS(
      api, EpAssignedNode_GetOperatorType,
      [](Node node, const char*& out) { out = node.op_type.c_str(); });
}

}  // namespace

void FillModelInfoSlots(ApiTable& api) {
  ORTOLAN_SLOT_AS(api, SessionGetInputCount, GetCount<&Session::inputs>);
  ORTOLAN_SLOT_AS(api, SessionGetInputName, GetName<&Session::inputs>);
  ORTOLAN_SLOT_AS(api, SessionGetInputTypeInfo, GetType<&Session::inputs>);
  ORTOLAN_SLOT_AS(api, SessionGetOutputCount, GetCount<&Session::outputs>);
  ORTOLAN_SLOT_AS(api, SessionGetOutputName, GetName<&Session::outputs>);
  ORTOLAN_SLOT_AS(api, SessionGetOutputTypeInfo, GetType<&Session::outputs>);
  ORTOLAN_SLOT_AS(api, SessionGetOverridableInitializerCount,
                  GetCount<&Session::overridable_initializers>);
  ORTOLAN_SLOT_AS(api, SessionGetOverridableInitializerName,
                  GetName<&Session::overridable_initializers>);
  ORTOLAN_SLOT_AS(api, SessionGetOverridableInitializerTypeInfo,
                  GetType<&Session::overridable_initializers>);
  FillMetadataSlots(api);
  FillAssignmentSlots(api);
}

}  // namespace ortolan::capi
