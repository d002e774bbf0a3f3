#include "backends/common/fft.h"

#include <algorithm>
#include <bit>
#include <numbers>
#include <utility>

namespace ortolan::common {
namespace {

constexpr int64_t kLargestRadix = 61;

// exp(-2 pi i * numerator / denominator), exact at quarter turns.
std::complex<double> Root(int64_t numerator, int64_t denominator) {
  static constexpr std::complex<double> kQuarters[] = {
      {1, 0}, {0, -1}, {-1, 0}, {0, 1}};
  if (4 * numerator % denominator == 0)
    return kQuarters[4 * numerator / denominator % 4];
  return std::polar(1.0, -2 * std::numbers::pi *
                             static_cast<double>(numerator) /
                             static_cast<double>(denominator));
}

template <typename T>
std::complex<T> Load(Signals<T> signals, int64_t i) {
  return {signals.real[i], signals.imaginary[i]};
}

template <typename T>
void Store(std::complex<T> value, Signals<T> signals, int64_t i) {
  signals.real[i] = value.real();
  signals.imaginary[i] = value.imag();
}

// Unlike the operator, this has no branch for infinities.
template <typename T>
std::complex<T> Times(std::complex<T> a, std::complex<T> b) {
  return {a.real() * b.real() - a.imag() * b.imag(),
          a.real() * b.imag() + a.imag() * b.real()};
}

// Calls `body` for each i below `count`. No call may read what another writes.
template <typename Body>
void ForEach(int64_t count, Body body) {
#pragma clang loop vectorize(assume_safety)
  for (int64_t i = 0; i < count; ++i) [[clang::always_inline]]
    body(i);
}

template <typename T>
void MultiplySamples(const std::vector<std::complex<T>>& factors,
                     Signals<T> signals, int64_t lanes) {
  for (int64_t t = 0; t < std::ssize(factors); ++t) {
    ForEach(lanes, [factor = factors[t], x = signals.At(t * lanes)](int64_t i) {
      Store(Times(factor, Load(x, i)), x, i);
    });
  }
}

// `width` transforms of an odd length, whose samples lie `x_stride` apart and
// whose results, each times its twiddle, follow one another. Overwrites x.
template <typename T>
void OddButterflies(const std::vector<std::complex<T>>& roots, int64_t radix,
                    int64_t twiddle_step, Signals<T> x, int64_t x_stride,
                    int64_t width, Signals<T> y) {
  ForEach(width, [=](int64_t i) { Store(Load(x, i), y, i); });
  // Opposite samples meet the same cosine and opposite sines.
  for (int64_t k = 1; 2 * k < radix; ++k) {
    ForEach(width, [y, a = x.At(k * x_stride),
                    b = x.At((radix - k) * x_stride)](int64_t i) {
      const std::complex<T> sum = Load(a, i) + Load(b, i);
      Store(Load(a, i) - Load(b, i), b, i);
      Store(sum, a, i);
      Store(Load(y, i) + sum, y, i);
    });
  }
  const int64_t turn = std::ssize(roots) / radix;
  for (int64_t j = 1; 2 * j < radix; ++j) {
    const Signals<T> even = y.At(j * width);
    const Signals<T> odd = y.At((radix - j) * width);
    ForEach(width, [=](int64_t i) {
      Store(Load(x, i), even, i);
      Store({}, odd, i);
    });
    for (int64_t k = 1; 2 * k < radix; ++k) {
      ForEach(width,
              [=, root = roots[j * k % radix * turn], a = x.At(k * x_stride),
               b = x.At((radix - k) * x_stride)](int64_t i) {
                Store(Load(even, i) + root.real() * Load(a, i), even, i);
                Store(Load(odd, i) + root.imag() * Load(b, i), odd, i);
              });
    }
    ForEach(width, [=, first = roots[j * twiddle_step],
                    second = roots[(radix - j) * twiddle_step]](int64_t i) {
      const std::complex<T> cosines = Load(even, i);
      const std::complex<T> sines = {-odd.imaginary[i], odd.real[i]};
      Store(Times(first, cosines + sines), even, i);
      Store(Times(second, cosines - sines), odd, i);
    });
  }
}

}  // namespace

template <typename T>
Fft<T>::Fft(int64_t length) : length_(length) {
  int64_t rest = length;
  for (int64_t radix = 2; radix <= kLargestRadix; ++radix) {
    for (; rest % radix == 0; rest /= radix) factors_.push_back(radix);
  }
  if (rest == 1) {
    for (int64_t k = 0; k < length; ++k) roots_.emplace_back(Root(k, length));
    return;
  }
  const auto size =
      static_cast<int64_t>(std::bit_ceil<uint64_t>(2 * length - 1));
  padded_ = std::make_unique<Fft>(size);
  std::vector<T> buffer(4 * size);
  const Signals<T> filter = {buffer.data(), buffer.data() + size};
  for (int64_t t = 0; t < length; ++t) {
    chirp_.emplace_back(Root(t * t % (2 * length), 2 * length));
    Store(std::conj(chirp_[t]), filter, t);
    Store(std::conj(chirp_[t]), filter, (size - t) % size);
  }
  const Signals<T> spectrum =
      padded_->Transform(filter, filter.At(2 * size), 1);
  for (int64_t k = 0; k < size; ++k)
    filter_.push_back(Load(spectrum, k) / static_cast<T>(size));
}

template <typename T>
Signals<T> Fft<T>::Transform(Signals<T> data, Signals<T> spare,
                             int64_t lanes) const {
  return padded_ ? TransformByConvolution(data, spare, lanes)
                 : TransformByFactors(data, spare, lanes);
}

// Stockham's method: each stage splits every signal into `radix` shorter ones.
template <typename T>
Signals<T> Fft<T>::TransformByFactors(Signals<T> data, Signals<T> spare,
                                      int64_t lanes) const {
  int64_t splits = 1;
  for (const int64_t radix : factors_) {
    const int64_t width = splits * lanes;
    const int64_t shorter = length_ / splits / radix;
    for (int64_t p = 0; p < shorter; ++p) {
      const Signals<T> x = data.At(p * width);
      const Signals<T> y = spare.At(p * radix * width);
      if (radix != 2) {
        OddButterflies(roots_, radix, p * splits, x, shorter * width, width, y);
        continue;
      }
      ForEach(width, [=, twiddle = roots_[p * splits]](int64_t i) {
        const std::complex<T> a = Load(x, i);
        const std::complex<T> b = Load(x, shorter * width + i);
        Store(a + b, y, i);
        Store(Times(twiddle, a - b), y, width + i);
      });
    }
    std::swap(data, spare);
    splits *= radix;
  }
  return data;
}

template <typename T>
Signals<T> Fft<T>::TransformByConvolution(Signals<T> data, Signals<T> spare,
                                          int64_t lanes) const {
  MultiplySamples(chirp_, data, lanes);
  for (T* part : {data.real, data.imaginary})
    std::fill(part + length_ * lanes, part + capacity() * lanes, 0);
  const Signals<T> spectrum = padded_->Transform(data, spare, lanes);
  MultiplySamples(filter_, spectrum, lanes);
  const Signals<T> unused = spectrum.real == data.real ? spare : data;
  const Signals<T> result =
      padded_->Transform(spectrum.Swapped(), unused, lanes).Swapped();
  MultiplySamples(chirp_, result, lanes);
  return result;
}

template class Fft<float>;
template class Fft<double>;

}  // namespace ortolan::common
