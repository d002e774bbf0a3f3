#ifndef ORTOLAN_RUNTIME_IMPORT_BYTE_SOURCE_H_
#define ORTOLAN_RUNTIME_IMPORT_BYTE_SOURCE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace ortolan {

// Bytes that can be read at any offset: a regular file, or borrowed memory.
class ByteSource {
 public:
  explicit ByteSource(std::string_view bytes)
      : memory_(bytes), size_(bytes.size()) {}
  static absl::StatusOr<std::unique_ptr<ByteSource>> Open(
      const std::string& path);
  ~ByteSource();
  ByteSource(const ByteSource&) = delete;
  ByteSource& operator=(const ByteSource&) = delete;

  uint64_t size() const { return size_; }
  bool Contains(uint64_t offset, uint64_t count) const {
    return offset <= size_ && count <= size_ - offset;
  }
  absl::Status Read(uint64_t offset, uint64_t count, void* destination,
                    int threads = 1) const;

 private:
  ByteSource(int descriptor, uint64_t size)
      : descriptor_(descriptor), size_(size) {}
  bool ReadRange(uint64_t offset, uint64_t count, char* destination) const;

  int descriptor_ = -1;
  std::string_view memory_;
  uint64_t size_;
};

// A stretch of a source.
struct ByteRange {
  const ByteSource* source = nullptr;
  uint64_t offset = 0;
  uint64_t size = 0;
};

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_IMPORT_BYTE_SOURCE_H_
