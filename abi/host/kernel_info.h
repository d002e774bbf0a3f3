// What a plugin may ask about a node while it creates its kernel.

#ifndef ORTOLAN_ABI_HOST_KERNEL_INFO_H_
#define ORTOLAN_ABI_HOST_KERNEL_INFO_H_

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "abi/host/attribute.h"
#include "abi/objects/key_value_pairs.h"
#include "abi/objects/logger.h"
#include "abi/objects/value.h"
#include "onnxruntime_c_api.h"
#include "runtime/ir/model_spec.h"
#include "runtime/session/session.h"

namespace ortolan {

// What the custom nodes of one session share.
struct HostSession {
  const OrtApi* api = nullptr;
  OrtLogger logger;
  capi::StringMap config;
  // For the operators that a kernel makes with CreateOp.
  SessionOptions options;
};

}  // namespace ortolan

// Lives as long as the node's kernel.
struct OrtKernelInfo {
  // Null if the node has none of this name.
  const OrtOpAttr* FindAttribute(std::string_view attribute) const;

  std::shared_ptr<const ortolan::HostSession> session;
  std::string name;
  std::string domain;
  std::string op_type;
  int since_version = 1;
  // An omitted one has an empty name. Shapes are as the model declares them.
  std::vector<ortolan::ValueSpec> inputs;
  std::vector<ortolan::ValueSpec> outputs;
  // For each input. Holds no value unless the input is constant.
  std::vector<OrtValue> constants;
  std::vector<OrtOpAttr> attributes;
};

#endif  // ORTOLAN_ABI_HOST_KERNEL_INFO_H_
