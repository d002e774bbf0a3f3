#include "runtime/ops/cast.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "backends/reference/families.h"
#include "backends/reference/walk.h"
#include "runtime/tensor/convert.h"

namespace ortolan::reference {
namespace {

// As ONNX Runtime prints them.
std::string Print(double value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "INF" : "-INF";
  return absl::StrFormat("%.8g", value);
}
std::string Print(int64_t value) { return absl::StrCat(value); }
std::string Print(uint64_t value) { return absl::StrCat(value); }

uint8_t PowerOfTwoBits(const CastOp& op, double value) {
  constexpr int kBias = 127;
  constexpr int kNaN = 255;
  if (std::isnan(value)) return kNaN;
  value = std::abs(value);
  if (value < 0x1p-127) return op.saturate ? 0 : kNaN;
  if (value > 0x1p127) return op.saturate ? kNaN - 1 : kNaN;
  const int exponent = std::ilogb(value);
  const double mantissa = std::ldexp(value, -exponent);
  const bool up =
      op.rounding == CastOp::Rounding::kUp
          ? mantissa > 1
          : op.rounding == CastOp::Rounding::kNearest && mantissa >= 1.5;
  return exponent + up + kBias;
}

void ConvertNumbers(const CastOp& op, const Tensor& from, const Tensor& to) {
  if (to.type() != DataType::kFloat8E8M0) {
    return ConvertElements(from.type(), from.data(), to.type(),
                           to.mutable_data(), from.size(), op.saturate);
  }
  uint8_t* bits = to.mutable_data<uint8_t>();
  for (double value : ReadAs<double>(from)) *bits++ = PowerOfTwoBits(op, value);
}

template <typename T>
Tensor Borrowed(T& number) {
  return Tensor(DataTypeOf<T>(), {}, &number);
}

absl::Status ParseNumber(const CastOp& op, const std::string& text,
                         const Tensor& element) {
  const bool exact = IsInteger(element.type());
  if (int64_t integer = 0; exact && absl::SimpleAtoi(text, &integer)) {
    ConvertNumbers(op, Borrowed(integer), element);
  } else if (uint64_t large = 0; exact && absl::SimpleAtoi(text, &large)) {
    ConvertNumbers(op, Borrowed(large), element);
  } else if (double real = 0; absl::SimpleAtod(text, &real)) {
    ConvertNumbers(op, Borrowed(real), element);
  } else {
    return Invalid("\"", text.substr(0, 64), "\" is not a number");
  }
  return absl::OkStatus();
}

absl::Status RunCast(const CastOp& op, RunContext& context) {
  const Tensor& from = context.input(0);
  const Tensor& to = context.output(0);
  if (from.type() == to.type()) {
    CopyElements(from, 0, to, 0, from.size());
  } else if (from.type() == DataType::kString) {
    for (int64_t i = 0; i < from.size(); ++i) {
      const Tensor element(to.type(), {},
                           to.mutable_data() + i * ElementSize(to.type()));
      ABSL_RETURN_IF_ERROR(
          ParseNumber(op, from.data<std::string>()[i], element));
    }
  } else if (to.type() == DataType::kString) {
    WithWideType(from.type(), [&]<typename T>(T) {
      std::string* text = to.mutable_data<std::string>();
      for (T value : ReadAs<T>(from)) *text++ = Print(value);
    });
  } else {
    ConvertNumbers(op, from, to);
  }
  return absl::OkStatus();
}

}  // namespace

void AddCastKernels(KernelTable& table) { table.Add(RunCast); }

}  // namespace ortolan::reference
