#include "absl/strings/numbers.h"
#include "runtime/session/session.h"

namespace ortolan {

absl::Status SessionOptions::SetConfigEntry(std::string_view key,
                                            std::string_view value) {
  if (key == "ortolan.backend") backend = value;
  if (key == "ortolan.precision") precision = value;
  if (key == "session.set_denormal_as_zero") denormals_as_zero = value == "1";
  if (key == "session.model_external_initializers_file_folder_path")
    load.external_data_folder = value;
  if (key == "ortolan.memory_limit") {
    size_t limit = 0;
    if (!absl::SimpleAtoi(value, &limit))
      return Invalid(key, " is \"", value, "\", but must be a number of bytes");
    memory = std::make_shared<MemoryBudget>(limit);
  }
  return absl::OkStatus();
}

}  // namespace ortolan
