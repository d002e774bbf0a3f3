#ifndef ORTOLAN_RUNTIME_EXEC_SEGMENTS_H_
#define ORTOLAN_RUNTIME_EXEC_SEGMENTS_H_

#include "runtime/exec/program.h"

namespace ortolan {

// Fills in `program.segments` and each instruction's `decides_shapes`.
void FindSegments(Program& program);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_EXEC_SEGMENTS_H_
