#ifndef ORTOLAN_BACKENDS_COMMON_FFT_H_
#define ORTOLAN_BACKENDS_COMMON_FFT_H_

#include <complex>
#include <cstdint>
#include <memory>
#include <vector>

namespace ortolan::common {

// Sample t of signal i is at t * lanes + i.
template <typename T>
struct Signals {
  Signals At(int64_t offset) const {
    return {real + offset, imaginary + offset};
  }
  // Swapping the parts before and after a forward transform makes it an inverse
  // one.
  Signals Swapped() const { return {imaginary, real}; }

  T* real = nullptr;
  T* imaginary = nullptr;
};

// The forward Fourier transform of one length, in O(n log n) for any n. It
// takes several signals at once, interleaved so that its inner loops vectorise.
template <typename T>
class Fft {
 public:
  explicit Fft(int64_t length);

  // The samples per signal that each buffer must have room for.
  int64_t capacity() const { return padded_ ? padded_->length_ : length_; }

  // Overwrites both buffers, and returns the one that holds the result.
  Signals<T> Transform(Signals<T> data, Signals<T> spare, int64_t lanes) const;

 private:
  Signals<T> TransformByFactors(Signals<T> data, Signals<T> spare,
                                int64_t lanes) const;
  Signals<T> TransformByConvolution(Signals<T> data, Signals<T> spare,
                                    int64_t lanes) const;

  int64_t length_;
  std::vector<int64_t> factors_;
  std::vector<std::complex<T>> roots_;
  // Bluestein's method, for a length with a large prime factor.
  std::unique_ptr<Fft> padded_;
  std::vector<std::complex<T>> chirp_;
  std::vector<std::complex<T>> filter_;
};

extern template class Fft<float>;
extern template class Fft<double>;

}  // namespace ortolan::common

#endif  // ORTOLAN_BACKENDS_COMMON_FFT_H_
