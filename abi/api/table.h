#ifndef ORTOLAN_ABI_API_TABLE_H_
#define ORTOLAN_ABI_API_TABLE_H_

#include "onnxruntime_c_api.h"

namespace ortolan::capi {

// What OrtGetApiBase returns.
const OrtApiBase& ApiBase();

}  // namespace ortolan::capi

#endif  // ORTOLAN_ABI_API_TABLE_H_
