#ifndef ORTOLAN_RUNTIME_IR_OP_REGISTRY_H_
#define ORTOLAN_RUNTIME_IR_OP_REGISTRY_H_

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "runtime/ir/op.h"

namespace ortolan {

class ParseContext;

inline constexpr std::string_view kOnnxDomain;
inline constexpr std::string_view kMlDomain = "ai.onnx.ml";
inline constexpr std::string_view kPreviewDomain = "ai.onnx.preview";
inline constexpr std::string_view kMicrosoftDomain = "com.microsoft";

// Reads a node of any opset into its Op.
using ParseFunction = std::function<absl::StatusOr<OpPtr>(ParseContext&)>;

struct OpDef {
  ParseFunction parse;
  // For operators that have no standard schema at the model's opset:
  //
  //   "x:T, bias?:T, rest*:int64 -> y:T, mask?:bool; T=float|float16"
  //
  // `?` is optional and `*` variadic. Further type variables follow further
  // semicolons. With neither a schema nor this, `parse` makes all the checks.
  std::string signature;
};

// The operators that a session knows. A standard operator that is missing here
// runs by its schema's function body, if it has one.
class OpRegistry {
 public:
  OpRegistry() = default;
  // Adds to `*base`, which must outlive it, and takes precedence.
  explicit OpRegistry(const OpRegistry* base) : base_(base) {}

  // Registers a standard operator of the default domain.
  void Add(std::string_view name, ParseFunction parse);
  void Add(std::string_view domain, std::string_view name, ParseFunction parse,
           std::string_view signature = "");
  const OpDef* Find(std::string_view domain, std::string_view name) const;

  // By domain and name, without the base's.
  using Definitions = std::map<std::pair<std::string, std::string>, OpDef>;
  const Definitions& definitions() const { return definitions_; }

 private:
  const OpRegistry* base_ = nullptr;
  Definitions definitions_;
};

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_IR_OP_REGISTRY_H_
