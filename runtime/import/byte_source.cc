#include "runtime/import/byte_source.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstring>

#include "runtime/base/arithmetic.h"
#include "runtime/base/status.h"
#include "runtime/base/thread_pool.h"

namespace ortolan {

absl::StatusOr<std::unique_ptr<ByteSource>> ByteSource::Open(
    const std::string& path) {
  if (path.find('\0') != std::string::npos)
    return Invalid("the path contains a null character");
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return absl::ErrnoToStatus(errno, "cannot open the file");
  std::unique_ptr<ByteSource> source(new ByteSource(descriptor, 0));
  struct stat info = {};
  if (fstat(descriptor, &info) != 0 || !S_ISREG(info.st_mode)) {
    return Invalid(S_ISDIR(info.st_mode) ? "it is a folder, not a file"
                                         : "it is not a regular file");
  }
  source->size_ = info.st_size;
  return source;
}

ByteSource::~ByteSource() {
  if (descriptor_ >= 0) close(descriptor_);
}

absl::Status ByteSource::Read(uint64_t offset, uint64_t count,
                              void* destination, int threads) const {
  constexpr int64_t kLeastBytesPerThread = 256 << 10;
  if (!Contains(offset, count))
    return absl::DataLossError("the data ends too soon");
  if (count == 0) return absl::OkStatus();
  const int64_t parts =
      std::clamp<int64_t>(count / kLeastBytesPerThread, 1, threads);
  std::atomic<bool> complete = true;
  ParallelFor(threads, parts, [&](int64_t part, int) {
    const IndexRange range = SplitEvenly(count, parts, part);
    if (!ReadRange(offset + range.begin, range.size(),
                   static_cast<char*>(destination) + range.begin))
      complete = false;
  });
  return complete
             ? absl::OkStatus()
             : absl::DataLossError("the file could not be read to its end");
}

bool ByteSource::ReadRange(uint64_t offset, uint64_t count,
                           char* destination) const {
  if (descriptor_ < 0) {
    std::memcpy(destination, memory_.data() + offset, count);
    return true;
  }
  for (uint64_t done = 0; done < count;) {
    const ssize_t got =
        pread(descriptor_, destination + done, count - done, offset + done);
    if (got < 0 && errno == EINTR) continue;
    if (got <= 0) return false;
    done += got;
  }
  return true;
}

}  // namespace ortolan
