#include "abi/objects/key_value_pairs.h"

#include <cstddef>
#include <string_view>

#include "abi/api/topics.h"
#include "abi/objects/slot.h"

namespace ortolan::capi {
namespace {

void CreateKeyValuePairs(OrtKeyValuePairs*& out) { out = new OrtKeyValuePairs; }

void AddKeyValuePair(OrtKeyValuePairs& pairs, std::string_view key,
                     std::string_view value) {
  if (!key.empty()) pairs.Set(key, value);
}

const char* GetKeyValue(const OrtKeyValuePairs& pairs, std::string_view key) {
  const auto entry = pairs.entries().find(key);
  return entry != pairs.entries().end() ? entry->second.c_str() : nullptr;
}

void GetKeyValuePairs(const OrtKeyValuePairs& pairs, const char* const*& keys,
                      const char* const*& values, size_t& count) {
  keys = pairs.keys().data();
  values = pairs.values().data();
  count = pairs.keys().size();
}

void RemoveKeyValuePair(OrtKeyValuePairs& pairs, std::string_view key) {
  pairs.Remove(key);
}

}  // namespace

void FillKeyValuePairSlots(ApiTable& api) {
  ORTOLAN_SLOT(api, CreateKeyValuePairs);
  ORTOLAN_SLOT(api, AddKeyValuePair);
  ORTOLAN_SLOT(api, GetKeyValue);
  ORTOLAN_SLOT(api, GetKeyValuePairs);
  ORTOLAN_SLOT(api, RemoveKeyValuePair);
  ORTOLAN_RELEASE_SLOT(api, KeyValuePairs);
}

}  // namespace ortolan::capi
