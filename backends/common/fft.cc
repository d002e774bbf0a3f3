#include "backends/common/fft.h"

#include <algorithm>
#include <bit>
#include <numbers>
#include <utility>

namespace ortolan::common {
namespace {

using Complex = std::complex<double>;
using Signals = Fft::Signals;

constexpr int64_t kLargestRadix = 61;

// exp(-2 pi i * numerator / denominator), exact at quarter turns.
Complex Root(int64_t numerator, int64_t denominator) {
  static constexpr Complex kQuarters[] = {{1, 0}, {0, -1}, {-1, 0}, {0, 1}};
  if (4 * numerator % denominator == 0)
    return kQuarters[4 * numerator / denominator % 4];
  return std::polar(1.0, -2 * std::numbers::pi *
                             static_cast<double>(numerator) /
                             static_cast<double>(denominator));
}

Signals At(Signals signals, int64_t offset) {
  return {signals.real + offset, signals.imaginary + offset};
}

// Swapping the parts before and after a forward transform makes it an inverse
// one.
Signals Swapped(Signals signals) { return {signals.imaginary, signals.real}; }

// y = factor * x, or y += factor * x. They may be the same.
template <bool kAccumulate>
void Multiply(Complex factor, Signals x, int64_t count, Signals y) {
#pragma clang loop vectorize(assume_safety)
  for (int64_t i = 0; i < count; ++i) {
    const double real =
        factor.real() * x.real[i] - factor.imag() * x.imaginary[i];
    const double imaginary =
        factor.real() * x.imaginary[i] + factor.imag() * x.real[i];
    y.real[i] = kAccumulate ? y.real[i] + real : real;
    y.imaginary[i] = kAccumulate ? y.imaginary[i] + imaginary : imaginary;
  }
}

// sum = a + b, difference = twiddle * (a - b).
void Butterfly(Complex twiddle, Signals a, Signals b, int64_t count,
               Signals sum, Signals difference) {
#pragma clang loop vectorize(assume_safety)
  for (int64_t i = 0; i < count; ++i) {
    const double real = a.real[i] - b.real[i];
    const double imaginary = a.imaginary[i] - b.imaginary[i];
    sum.real[i] = a.real[i] + b.real[i];
    sum.imaginary[i] = a.imaginary[i] + b.imaginary[i];
    difference.real[i] = twiddle.real() * real - twiddle.imag() * imaginary;
    difference.imaginary[i] =
        twiddle.real() * imaginary + twiddle.imag() * real;
  }
}

void MultiplySamples(const std::vector<Complex>& factors, Signals signals,
                     int64_t lanes) {
  for (int64_t t = 0; t < std::ssize(factors); ++t)
    Multiply<false>(factors[t], At(signals, t * lanes), lanes,
                    At(signals, t * lanes));
}

Signals Other(Signals used, Signals a, Signals b) {
  return used.real == a.real ? b : a;
}

}  // namespace

Fft::Fft(int64_t length) : length_(length) {
  int64_t rest = length;
  for (int64_t radix = 2; radix <= kLargestRadix; ++radix) {
    for (; rest % radix == 0; rest /= radix) factors_.push_back(radix);
  }
  if (rest == 1) {
    for (int64_t k = 0; k < length; ++k) roots_.push_back(Root(k, length));
    return;
  }
  const auto size =
      static_cast<int64_t>(std::bit_ceil<uint64_t>(2 * length - 1));
  padded_ = std::make_unique<Fft>(size);
  std::vector<double> buffer(4 * size);
  const Signals filter = {buffer.data(), buffer.data() + size};
  for (int64_t t = 0; t < length; ++t) {
    chirp_.push_back(Root(t * t % (2 * length), 2 * length));
    filter.real[t] = filter.real[(size - t) % size] = chirp_[t].real();
    filter.imaginary[t] = filter.imaginary[(size - t) % size] =
        -chirp_[t].imag();
  }
  const Signals spectrum = padded_->Transform(filter, At(filter, 2 * size), 1);
  for (int64_t k = 0; k < size; ++k)
    filter_.push_back(Complex(spectrum.real[k], spectrum.imaginary[k]) /
                      static_cast<double>(size));
}

Signals Fft::Transform(Signals data, Signals spare, int64_t lanes) const {
  return padded_ ? TransformByConvolution(data, spare, lanes)
                 : TransformByFactors(data, spare, lanes);
}

// Stockham's method: each stage splits every signal into `radix` shorter ones.
Signals Fft::TransformByFactors(Signals data, Signals spare,
                                int64_t lanes) const {
  int64_t splits = 1;
  for (const int64_t radix : factors_) {
    const int64_t width = splits * lanes;
    const int64_t shorter = length_ / splits / radix;
    for (int64_t p = 0; p < shorter; ++p) {
      auto input = [&](int64_t k) {
        return At(data, (p + k * shorter) * width);
      };
      auto output = [&](int64_t j) {
        return At(spare, (p * radix + j) * width);
      };
      if (radix == 2) {
        Butterfly(roots_[p * splits], input(0), input(1), width, output(0),
                  output(1));
        continue;
      }
      for (int64_t j = 0; j < radix; ++j) {
        int64_t root = p * j * splits;
        Multiply<false>(roots_[root], input(0), width, output(j));
        for (int64_t k = 1; k < radix; ++k) {
          root += j * shorter * splits;
          if (root >= length_) root -= length_;
          Multiply<true>(roots_[root], input(k), width, output(j));
        }
      }
    }
    std::swap(data, spare);
    splits *= radix;
  }
  return data;
}

Signals Fft::TransformByConvolution(Signals data, Signals spare,
                                    int64_t lanes) const {
  MultiplySamples(chirp_, data, lanes);
  for (double* part : {data.real, data.imaginary})
    std::fill(part + length_ * lanes, part + capacity() * lanes, 0);
  const Signals spectrum = padded_->Transform(data, spare, lanes);
  MultiplySamples(filter_, spectrum, lanes);
  const Signals result = Swapped(padded_->Transform(
      Swapped(spectrum), Swapped(Other(spectrum, data, spare)), lanes));
  MultiplySamples(chirp_, result, lanes);
  return result;
}

}  // namespace ortolan::common
