#ifndef ORTOLAN_ABI_OBJECTS_KEY_VALUE_PAIRS_H_
#define ORTOLAN_ABI_OBJECTS_KEY_VALUE_PAIRS_H_

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "onnxruntime_c_api.h"

namespace ortolan::capi {

using StringMap = std::map<std::string, std::string, std::less<>>;

}  // namespace ortolan::capi

// A sorted map that can also be read as two arrays of C strings.
struct OrtKeyValuePairs {
 public:
  OrtKeyValuePairs() = default;
  explicit OrtKeyValuePairs(ortolan::capi::StringMap entries)
      : entries_(std::move(entries)) {
    Index();
  }
  OrtKeyValuePairs(const OrtKeyValuePairs&) = delete;
  OrtKeyValuePairs& operator=(const OrtKeyValuePairs&) = delete;

  void Set(std::string_view key, std::string_view value) {
    entries_[std::string(key)] = value;
    Index();
  }
  void Remove(std::string_view key) {
    entries_.erase(std::string(key));
    Index();
  }

  const ortolan::capi::StringMap& entries() const { return entries_; }
  const std::vector<const char*>& keys() const { return keys_; }
  const std::vector<const char*>& values() const { return values_; }

 private:
  void Index() {
    keys_.clear();
    values_.clear();
    for (const auto& [key, value] : entries_) {
      keys_.push_back(key.c_str());
      values_.push_back(value.c_str());
    }
  }

  ortolan::capi::StringMap entries_;
  std::vector<const char*> keys_;
  std::vector<const char*> values_;
};

#endif  // ORTOLAN_ABI_OBJECTS_KEY_VALUE_PAIRS_H_
