#include "runtime/ops/builtin_ops.h"

namespace ortolan {
namespace {

const OpRegistry* NewRegistry() {
  auto* registry = new OpRegistry;
  return registry;
}

}  // namespace

const OpRegistry& BuiltinOps() {
  static const OpRegistry* const registry = NewRegistry();
  return *registry;
}

}  // namespace ortolan
