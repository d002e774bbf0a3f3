// A node's attributes, as the C API reads and makes them.

#ifndef ORTOLAN_ABI_HOST_ATTRIBUTE_H_
#define ORTOLAN_ABI_HOST_ATTRIBUTE_H_

#include <string>

#include "abi/objects/value.h"
#include "absl/status/status.h"
#include "onnxruntime_c_api.h"
#include "runtime/ir/model_spec.h"

struct OrtOpAttr {
  OrtOpAttrType type() const;
  // An error with this code unless it has the `wanted` type.
  absl::Status Require(OrtOpAttrType wanted, OrtErrorCode code) const;

  std::string name;
  ortolan::Attribute value;
};

namespace ortolan {

// A copy that the client owns and may write to.
absl::Status CopyForClient(const Tensor& tensor, OrtAllocator& allocator,
                           OrtValue*& out);

}  // namespace ortolan

#endif  // ORTOLAN_ABI_HOST_ATTRIBUTE_H_
