// Unloads the library in mid-use, again and again, and uses it once more at
// exit.

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "onnxruntime_c_api.h"

static const OrtApi* api;
static OrtEnv* env;
static OrtSession* session;

static void Check(OrtStatus* status) {
  if (status == NULL) return;
  fputs(api->GetErrorMessage(status), stderr);
  abort();
}

static void ReleaseAll(void) {
  api->ReleaseEnv(env);
  api->ReleaseSession(session);
  puts("released");
}

int main(int argc, char** argv) {
  atexit(ReleaseAll);
  for (int round = 0; round < 3; ++round) {
    if (session != NULL) ReleaseAll();
    void* library = dlopen(argv[1], RTLD_NOW);
    const OrtApiBase* (*get_base)(void) = dlsym(library, "OrtGetApiBase");
    api = get_base()->GetApi(ORT_API_VERSION);
    Check(api->CreateEnv(ORT_LOGGING_LEVEL_WARNING, "client", &env));
    Check(api->CreateSession(env, argv[2], NULL, &session));
    dlclose(library);
  }
  return 0;
}
