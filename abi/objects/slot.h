// Fills the slots of a C function table with ordinary C++ functions.
//
//   absl::Status GetName(const OrtThing& thing, size_t index, const char*&
//   out); ORTOLAN_SLOT(api, GetName);
//
// Where the slot takes a pointer, the function may take a reference (or a
// std::string_view for a C string), and null is then refused before it is
// called. Where the slot returns a status, the function returns absl::Status or
// nothing. No exception escapes. A slot that has no status to fail with returns
// zero.

#ifndef ORTOLAN_ABI_OBJECTS_SLOT_H_
#define ORTOLAN_ABI_OBJECTS_SLOT_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "abi/objects/status.h"
#include "absl/status/status.h"
#include "onnxruntime_c_api.h"

// Fills `api.name` with the function of that name, or with the one given.
#define ORTOLAN_SLOT(api, name) ORTOLAN_SLOT_AS(api, name, name)
#define ORTOLAN_SLOT_AS(api, name, ...)                                 \
  ::ortolan::capi::slot_internal::Bind<#name, +__VA_ARGS__>((api).name, \
                                                            +__VA_ARGS__)

// Fills a slot whose setting can change no result. It checks only that its
// first argument is not null.
#define ORTOLAN_IGNORED_SLOT(api, name) \
  ::ortolan::capi::slot_internal::Ignore<#name>((api).name)

// Fills `api.Release<name>` with a function that deletes an Ort<name>.
#define ORTOLAN_RELEASE_SLOT(api, name) \
  (api).Release##name = [](Ort##name* object) { delete object; }

namespace ortolan::capi {

// Reads an enumeration from a client, which may hold any number.
template <typename Enum>
int32_t EnumNumber(const Enum& value) {
  static_assert(sizeof(Enum) == sizeof(int32_t));
  int32_t number = 0;
  __builtin_memcpy(&number, &value, sizeof number);
  return number;
}

namespace slot_internal {

template <size_t kSize>
struct Name {
  consteval Name(
      const char (&name)[kSize]) {  // NOLINT(google-explicit-constructor)
    std::copy_n(name, kSize, text);
  }
  char text[kSize];
};

OrtStatus* NullArgument(const char* slot, int position) noexcept;

template <typename Parameter, typename Argument>
bool IsMissing(const Argument& argument) {
  if constexpr (std::is_reference_v<Parameter> ||
                std::is_same_v<Parameter, std::string_view>) {
    return argument == nullptr;
  } else {
    return false;
  }
}

// A function may take an enumeration as int32_t, to check its range.
template <typename Parameter, typename Argument>
Parameter Pass(const Argument& argument) {
  if constexpr (std::is_reference_v<Parameter>) {
    return *argument;
  } else if constexpr (std::is_enum_v<Argument> &&
                       std::is_same_v<Parameter, int32_t>) {
    return EnumNumber(argument);
  } else {
    return argument;
  }
}

template <Name kName, auto kFunction, typename Result, typename... Arguments,
          bool kNoexcept, typename Own, typename... Parameters,
          bool kOwnNoexcept>
void Bind(Result (*&slot)(Arguments...) noexcept(kNoexcept),
          Own (*)(Parameters...) noexcept(kOwnNoexcept)) {
  slot = [](Arguments... arguments) noexcept -> Result {
    constexpr bool kHasStatus = std::is_same_v<Result, OrtStatus*>;
    [[maybe_unused]] int position = 0;
    if (((++position, IsMissing<Parameters>(arguments)) || ...)) [[unlikely]] {
      if constexpr (kHasStatus) return NullArgument(kName.text, position);
      return Result();
    }
    try {
      if constexpr (kHasStatus && std::is_void_v<Own>) {
        kFunction(Pass<Parameters>(arguments)...);
        return nullptr;
      } else if constexpr (std::is_same_v<Own, absl::Status>) {
        const absl::Status status = kFunction(Pass<Parameters>(arguments)...);
        return status.ok() ? nullptr : ToOrtStatus(status);
      } else {
        return kFunction(Pass<Parameters>(arguments)...);
      }
    } catch (...) {
      if constexpr (kHasStatus) return CurrentExceptionAsOrtStatus();
      return Result();
    }
  };
}

template <Name kName, typename Object, typename... Rest, bool kNoexcept>
void Ignore(OrtStatus* (*&slot)(Object*, Rest...) noexcept(kNoexcept)) {
  slot = [](Object* object, Rest...) noexcept {
    return object == nullptr ? NullArgument(kName.text, 1) : nullptr;
  };
}

}  // namespace slot_internal
}  // namespace ortolan::capi

#endif  // ORTOLAN_ABI_OBJECTS_SLOT_H_
