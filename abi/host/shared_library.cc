#include "abi/host/shared_library.h"

#include <dlfcn.h>
#include <elf.h>

#include <cstdint>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "abi/objects/status.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "runtime/base/status.h"

namespace ortolan {
namespace {

template <typename Record>
bool ReadRecord(std::ifstream& file, Record& record) {
  return file.read(reinterpret_cast<char*>(&record), sizeof record).good();
}

// The dynamic linker maps a file's segments unchecked, and would die of SIGBUS
// on one that is cut off. It reports all other faults itself.
bool IsCutOff(const std::string& path, uint64_t size) {
  std::ifstream file(path, std::ios::binary);
  Elf64_Ehdr header{};
  if (!ReadRecord(file, header) ||
      std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
      header.e_ident[EI_CLASS] != ELFCLASS64)
    return false;
  file.seekg(static_cast<std::streamoff>(header.e_phoff));
  Elf64_Phdr segment{};
  for (int i = 0; i < header.e_phnum && ReadRecord(file, segment); ++i) {
    if (segment.p_type == PT_LOAD &&
        (segment.p_offset > size || segment.p_filesz > size - segment.p_offset))
      return true;
  }
  return false;
}

absl::Status CheckFile(const std::string& path) {
  if (!std::filesystem::exists(path))
    return capi::WithOrtCode(ORT_FAIL,
                             absl::NotFoundError("there is no such file"));
  if (!std::filesystem::is_regular_file(path))
    return capi::OrtError(ORT_FAIL, "it is not a regular file");
  const uint64_t size = std::filesystem::file_size(path);
  if (IsCutOff(path, size))
    return capi::OrtError(
        ORT_FAIL, absl::StrCat("the file is cut off after ", size, " bytes"));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::shared_ptr<void>> OpenSharedLibrary(
    const std::string& path) {
  if (path.empty() || absl::StrContains(path, '\0'))
    return absl::InvalidArgumentError(
        "the path is empty or holds a null character");
  if (absl::StrContains(path, '/'))
    ABSL_RETURN_IF_ERROR(CatchExceptions([&] { return CheckFile(path); }));
  void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) return capi::OrtError(ORT_FAIL, dlerror());
  return std::shared_ptr<void>(handle, dlclose);
}

}  // namespace ortolan
