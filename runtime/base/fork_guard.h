#ifndef ORTOLAN_RUNTIME_BASE_FORK_GUARD_H_
#define ORTOLAN_RUNTIME_BASE_FORK_GUARD_H_

namespace ortolan {

// Makes fork() wait while it lives. Make one before taking a lock that a child
// may need too, which the child would otherwise inherit locked for ever. Any
// number of threads may have one at once, but a thread must not nest them.
class ForkGuard {
 public:
  ForkGuard();
  ~ForkGuard();
  ForkGuard(const ForkGuard&) = delete;
  ForkGuard& operator=(const ForkGuard&) = delete;
};

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_BASE_FORK_GUARD_H_
