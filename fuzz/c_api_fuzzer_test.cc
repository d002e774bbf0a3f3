// Random call sequences, so that the target also runs without libFuzzer.

#include <cstddef>
#include <cstdint>
#include <random>
#include <vector>

#include "gtest/gtest.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size);

namespace {

TEST(CApiFuzzerTest, SurvivesRandomCalls) {
  std::mt19937 random(1);
  std::vector<uint8_t> bytes(1500);
  for (int sequence = 0; sequence < 1000; ++sequence) {
    for (uint8_t& byte : bytes) byte = random();
    ASSERT_EQ(LLVMFuzzerTestOneInput(bytes.data(), bytes.size()), 0);
  }
}

}  // namespace
