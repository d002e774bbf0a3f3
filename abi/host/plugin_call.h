#ifndef ORTOLAN_ABI_HOST_PLUGIN_CALL_H_
#define ORTOLAN_ABI_HOST_PLUGIN_CALL_H_

#include "runtime/base/status.h"

namespace ortolan {

// Calls `body`, which enters a plugin and returns a Status or StatusOr. Plugins
// may throw anything.
template <typename Body>
auto CallPlugin(Body&& body) -> decltype(body()) {
  try {
    return body();
  } catch (...) {
    return WithContext("the plugin threw", CurrentExceptionAsStatus());
  }
}

}  // namespace ortolan

#endif  // ORTOLAN_ABI_HOST_PLUGIN_CALL_H_
