#ifndef ORTOLAN_BACKENDS_COMMON_FFT_H_
#define ORTOLAN_BACKENDS_COMMON_FFT_H_

#include <complex>
#include <cstdint>
#include <memory>
#include <vector>

namespace ortolan::common {

// The forward Fourier transform of one length, in O(n log n) for any n. It
// takes several signals at once, interleaved so that its inner loops vectorise.
class Fft {
 public:
  // Sample t of signal i is at t * lanes + i.
  struct Signals {
    double* real = nullptr;
    double* imaginary = nullptr;
  };

  explicit Fft(int64_t length);

  // The samples per signal that each buffer must have room for.
  int64_t capacity() const { return padded_ ? padded_->length_ : length_; }

  // Overwrites both buffers, and returns the one that holds the result.
  Signals Transform(Signals data, Signals spare, int64_t lanes) const;

 private:
  Signals TransformByFactors(Signals data, Signals spare, int64_t lanes) const;
  Signals TransformByConvolution(Signals data, Signals spare,
                                 int64_t lanes) const;

  int64_t length_;
  std::vector<int64_t> factors_;
  std::vector<std::complex<double>> roots_;
  // Bluestein's method, for a length with a large prime factor.
  std::unique_ptr<Fft> padded_;
  std::vector<std::complex<double>> chirp_;
  std::vector<std::complex<double>> filter_;
};

}  // namespace ortolan::common

#endif  // ORTOLAN_BACKENDS_COMMON_FFT_H_
