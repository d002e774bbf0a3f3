#include <cstddef>

#include "abi/plugin/plugin.h"

extern "C" {

OrtStatus* RegisterCustomOps(OrtSessionOptions* options,
                             const OrtApiBase* base) {
  return ortolan::plugin::RegisterOperators(options, base);
}

OrtStatus* CreateEpFactories(const char* /*registration_name*/,
                             const OrtApiBase* base,
                             const OrtLogger* /*logger*/,
                             OrtEpFactory** factories, size_t capacity,
                             size_t* count) {
  return ortolan::plugin::CreateProviderFactory(base, factories, capacity,
                                                count);
}

OrtStatus* ReleaseEpFactory(OrtEpFactory* factory) {
  ortolan::plugin::ReleaseProviderFactory(factory);
  return nullptr;
}

}  // extern "C"
