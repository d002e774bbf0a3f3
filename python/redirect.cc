// An auditor for the dynamic loader (see rtld-audit(7)), set by `ortolan exec`.
// It answers every request for libonnxruntime.so with ORTOLAN_LIBRARY, whether
// by link, RPATH or absolute path. Unlike LD_PRELOAD, it brings nothing into
// the programs that never ask.

#include <link.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

bool IsOnnxRuntime(const char* path) {
  constexpr char kName[] = "libonnxruntime.so";
  constexpr size_t kLength = sizeof(kName) - 1;
  const char* slash = std::strrchr(path, '/');
  const char* name = slash == nullptr ? path : slash + 1;
  return std::strncmp(name, kName, kLength) == 0 &&
         (name[kLength] == '\0' || name[kLength] == '.');
}

char* replacement = nullptr;

}  // namespace

extern "C" unsigned int la_version(unsigned int /*newest*/) {
  // A copy, since programs overwrite their environment to set their title.
  if (const char* library = std::getenv("ORTOLAN_LIBRARY"))
    replacement = strdup(library);
  return 1;
}

extern "C" char* la_objsearch(const char* name, uintptr_t* /*cookie*/,
                              unsigned int flag) {
  if (flag != LA_SER_ORIG || replacement == nullptr)
    return const_cast<char*>(name);
  if (std::strstr(name, "/onnxruntime_pybind11_state.") != nullptr) {
    std::fputs(
        "ortolan exec: warning: this Python ignores or has changed PYTHONPATH, "
        "so it is using ONNX Runtime\n",
        stderr);
  }
  return IsOnnxRuntime(name) ? replacement : const_cast<char*>(name);
}
