// The entry points of the plugin library, which lends Ortolan's kernels to any
// runtime with ONNX Runtime's C API.

#ifndef ORTOLAN_ABI_PLUGIN_PLUGIN_H_
#define ORTOLAN_ABI_PLUGIN_PLUGIN_H_

#include <cstddef>

#include "onnxruntime_c_api.h"

namespace ortolan::plugin {

// Adds the domain "ortolan".
OrtStatus* RegisterOperators(OrtSessionOptions* options,
                             const OrtApiBase* base);

// The factory of OrtolanExecutionProvider.
OrtStatus* CreateProviderFactory(const OrtApiBase* base,
                                 OrtEpFactory** factories, size_t capacity,
                                 size_t* count);
void ReleaseProviderFactory(OrtEpFactory* factory);

}  // namespace ortolan::plugin

#endif  // ORTOLAN_ABI_PLUGIN_PLUGIN_H_
