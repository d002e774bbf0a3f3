// Shorthand for parse functions that build a node from other operators.

#ifndef ORTOLAN_RUNTIME_OPS_EXPANSION_H_
#define ORTOLAN_RUNTIME_OPS_EXPANSION_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "runtime/ir/parse_context.h"

namespace ortolan {

// The domain of the operators that exist only as parts of expansions.
inline constexpr std::string_view kInternalDomain = "ai.ortolan";

class Expansion {
 public:
  using List = std::vector<int64_t>;

  explicit Expansion(ParseContext& context) : context_(context) {}

  ValueId Emit(std::string_view op_type, std::vector<ValueId> inputs,
               Attributes attributes = {});
  // An operator of kInternalDomain.
  ValueId Internal(std::string_view op_type, std::vector<ValueId> inputs,
                   Attributes attributes = {});
  std::vector<ValueId> InternalMany(std::string_view op_type,
                                    std::vector<ValueId> inputs,
                                    int num_outputs,
                                    Attributes attributes = {});
  // Binds output 0.
  OpPtr Finish(ValueId result);

  DataType TypeOf(ValueId value) const {
    return context_.TypeOf(value).element;
  }
  // Constants: an int64 vector, an int64 scalar, and a scalar of `like`'s type.
  ValueId Ints(const List& values);
  ValueId Int(int64_t value);
  ValueId Scalar(double value, ValueId like);

  // Passes kNoValue through.
  ValueId Cast(ValueId x, DataType type);
  // Either may be kNoValue, which stands for zero.
  ValueId Add(ValueId a, ValueId b);
  ValueId Scale(ValueId x, double factor);
  // A zero in `shape` copies x's dimension.
  ValueId Reshape(ValueId x, const List& shape);
  ValueId Transpose(ValueId x, const List& permutation);
  ValueId Unsqueeze(ValueId x, const List& axes);
  ValueId Concat(std::vector<ValueId> parts, int64_t axis);
  // One dimension, as a vector of one element.
  ValueId Dim(ValueId x, int64_t axis);
  // 0, 1, ... below the one element of `count`.
  ValueId Iota(ValueId count);

 private:
  ParseContext& context_;
};

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_OPS_EXPANSION_H_
