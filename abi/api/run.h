#ifndef ORTOLAN_ABI_API_RUN_H_
#define ORTOLAN_ABI_API_RUN_H_

#include <cstddef>

#include "abi/api/run_options.h"
#include "abi/api/session.h"
#include "abi/objects/value.h"
#include "absl/status/status.h"

namespace ortolan::capi {

// The C API's Run. A null entry of `outputs` receives a new value, but only on
// success; any other is filled in place.
absl::Status Run(OrtSession& session, const OrtRunOptions* options,
                 const char* const* input_names, const OrtValue* const* inputs,
                 size_t input_count, const char* const* output_names,
                 size_t output_count, OrtValue** outputs);

}  // namespace ortolan::capi

#endif  // ORTOLAN_ABI_API_RUN_H_
