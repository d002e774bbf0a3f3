#include "backends/builtin_backends.h"

#include "backends/onednn/backend.h"
#include "backends/reference/backend.h"

namespace ortolan {

const BackendRegistry& BuiltinBackends() {
  static const BackendRegistry* const registry = [] {
    auto* backends = new BackendRegistry;
    backends->Add("reference", reference::NewBackend);
    backends->Add("onednn", onednn::NewBackend, "reference");
    return backends;
  }();
  return *registry;
}

}  // namespace ortolan
