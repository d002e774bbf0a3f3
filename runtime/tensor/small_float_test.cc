#include "runtime/tensor/small_float.h"

#include <cmath>

#include "gtest/gtest.h"

namespace ortolan {
namespace {

using enum DataType;

TEST(SmallFloatTest, EveryNumberSurvivesARoundTrip) {
  for (DataType type :
       {kFloat16, kBfloat16, kFloat8E4M3Fn, kFloat8E4M3Fnuz, kFloat8E5M2,
        kFloat8E5M2Fnuz, kFloat4E2M1, kFloat8E8M0}) {
    for (uint32_t bits = 0; bits < 1u << ElementBits(type); ++bits) {
      const double value = DecodeSmallFloat(type, bits);
      const uint32_t again = EncodeSmallFloat(type, value, false);
      ASSERT_TRUE(std::isnan(value) ? std::isnan(DecodeSmallFloat(type, again))
                                    : again == bits)
          << DataTypeName(type) << " " << bits;
    }
  }
}

TEST(SmallFloatTest, RoundsAsTheCompilersHalfDoesAtAndBesideEveryTie) {
  for (uint32_t bits = 0; bits < 0x7bff; ++bits) {
    const auto tie = static_cast<float>((DecodeSmallFloat(kFloat16, bits) +
                                         DecodeSmallFloat(kFloat16, bits + 1)) /
                                        2);
    for (float value :
         {std::nextafter(tie, 0.0f), tie, std::nextafter(tie, 1e9f)}) {
      ASSERT_EQ(
          DecodeSmallFloat(kFloat16, EncodeSmallFloat(kFloat16, value, true)),
          static_cast<float>(static_cast<_Float16>(value)));
    }
  }
}

TEST(SmallFloatTest, OnlyEightBitFormatsSaturate) {
  const auto round = [](DataType type, double value, bool saturate) {
    return DecodeSmallFloat(type, EncodeSmallFloat(type, value, saturate));
  };
  EXPECT_EQ(round(kFloat8E4M3Fn, -1e9, true), -448);
  EXPECT_TRUE(std::isnan(round(kFloat8E4M3Fn, 1e9, false)));
  EXPECT_EQ(round(kFloat8E5M2, 1e9, false), INFINITY);
  EXPECT_EQ(round(kFloat16, 65520, true), INFINITY);
}

}  // namespace
}  // namespace ortolan
