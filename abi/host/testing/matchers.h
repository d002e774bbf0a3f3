#ifndef ORTOLAN_ABI_HOST_TESTING_MATCHERS_H_
#define ORTOLAN_ABI_HOST_TESTING_MATCHERS_H_

#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "gmock/gmock.h"

namespace ortolan::test_ops {

// For a Status or StatusOr.
MATCHER_P(FailsWith, text, "") {
  const absl::Status status = [&] {
    if constexpr (requires { arg.status(); }) {
      return arg.status();
    } else {
      return arg;
    }
  }();
  *result_listener << status;
  return absl::StrContains(status.message(), text);
}

}  // namespace ortolan::test_ops

#endif  // ORTOLAN_ABI_HOST_TESTING_MATCHERS_H_
