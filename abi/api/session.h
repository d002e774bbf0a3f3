#ifndef ORTOLAN_ABI_API_SESSION_H_
#define ORTOLAN_ABI_API_SESSION_H_

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "abi/api/session_memory.h"
#include "abi/api/task_queue.h"
#include "abi/objects/logger.h"
#include "onnxruntime_c_api.h"
#include "runtime/exec/chrome_trace.h"
#include "runtime/session/session.h"

struct OrtEpAssignedNode {
  std::string name;
  std::string domain;
  std::string op_type;
};

// As in ONNX Runtime's CPU provider, each node is a subgraph of its own.
struct OrtEpAssignedSubgraph {
  OrtEpAssignedNode node;
  const OrtEpAssignedNode* nodes = &node;
};

struct OrtSession {
  // Writes the profile if the client has not asked for it.
  ~OrtSession();

  OrtLogger logger;
  std::shared_ptr<ortolan::capi::SessionMemory> memory;
  // Null unless the options chose one.
  const OrtEpDevice* device = nullptr;
  // Holds a value once the client has the session.
  std::optional<ortolan::Session> model;

  std::optional<ortolan::ChromeTrace> trace;
  std::atomic<bool> tracing = false;

  // Recorded on request.
  struct Assignment {
    std::vector<std::unique_ptr<OrtEpAssignedSubgraph>> subgraphs;
    std::vector<const OrtEpAssignedSubgraph*> pointers;
  };
  std::optional<Assignment> assignment;

  std::optional<ortolan::capi::TaskQueue> async_runs{std::in_place};
};

#endif  // ORTOLAN_ABI_API_SESSION_H_
