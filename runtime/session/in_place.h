// Key-value caches that a caller may bind as both input and output.

#ifndef ORTOLAN_RUNTIME_SESSION_IN_PLACE_H_
#define ORTOLAN_RUNTIME_SESSION_IN_PLACE_H_

#include <vector>

#include "runtime/exec/program.h"

namespace ortolan {

// For each of the program's outputs, the input whose memory it may share, or
// -1. Such an output is that input with some positions overwritten, and nothing
// else reads the input's elements.
std::vector<int> InPlaceInputs(const Program& program);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_SESSION_IN_PLACE_H_
