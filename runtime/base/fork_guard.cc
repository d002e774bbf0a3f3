#include "runtime/base/fork_guard.h"

#include <pthread.h>

namespace ortolan {
namespace {

// Prefers the writer, so that busy threads cannot put off a fork for ever.
constexpr pthread_rwlock_t kUnlocked =
    PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
pthread_rwlock_t lock = kUnlocked;

void AddForkHandlers() {
  pthread_atfork([] { pthread_rwlock_wrlock(&lock); },
                 [] { pthread_rwlock_unlock(&lock); },
                 [] { lock = kUnlocked; });
}

}  // namespace

ForkGuard::ForkGuard() {
  // Unlike a local static, this recovers from a fork in mid-call.
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, AddForkHandlers);
  pthread_rwlock_rdlock(&lock);
}

ForkGuard::~ForkGuard() { pthread_rwlock_unlock(&lock); }

}  // namespace ortolan
