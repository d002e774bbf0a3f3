#include "backends/common/image_codecs.h"

#include <algorithm>
#include <bit>
#include <cstdarg>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <memory>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "openjpeg-2.5/openjpeg.h"
#include "png.h"
#include "runtime/base/arithmetic.h"
#include "runtime/base/status.h"
#include "tiffio.h"
#include "turbojpeg.h"
#include "webp/decode.h"

namespace ortolan::common {
namespace {

// A few bytes of header can ask for any amount of memory.
constexpr int64_t kMaxPixels = int64_t{1} << 28;

absl::StatusOr<Tensor> NewImage(int64_t height, int64_t width,
                                int64_t channels = 3) {
  if (height < 1 || width < 1 || SaturatingMul(height, width) > kMaxPixels) {
    return Invalid("the image is ", width, " by ", height,
                   ", but must have from 1 to ", kMaxPixels, " pixels");
  }
  return Tensor::Allocate(DataType::kUint8, {height, width, channels});
}

absl::Status Damaged(std::string_view format) {
  return Invalid("the ", format, " image is damaged or cut off");
}

const uint8_t* Bytes(std::string_view file) {
  return reinterpret_cast<const uint8_t*>(file.data());
}

uint8_t ScaleToByte(int64_t value, int64_t maximum) {
  return static_cast<uint8_t>(
      (std::clamp<int64_t>(value, 0, maximum) * 255 + maximum / 2) / maximum);
}

absl::StatusOr<Tensor> DropAlpha(const Tensor& rgba) {
  ABSL_ASSIGN_OR_RETURN(Tensor image, NewImage(rgba.dim(0), rgba.dim(1)));
  for (int64_t i = 0; i < image.size() / 3; ++i)
    std::copy_n(rgba.data() + 4 * i, 3, image.mutable_data() + 3 * i);
  return image;
}

// The file, for libraries that read through callbacks.
struct Cursor {
  static Cursor& From(void* pointer) { return *static_cast<Cursor*>(pointer); }
  size_t Read(void* buffer, size_t count) {
    if (position >= file.size()) return 0;
    count = file.copy(static_cast<char*>(buffer), count, position);
    position += count;
    return count;
  }

  std::string_view file;
  size_t position = 0;
};

absl::StatusOr<Tensor> DecodeJpeg(std::string_view file) {
  const std::unique_ptr<void, decltype(&tj3Destroy)> decoder(
      tj3Init(TJINIT_DECOMPRESS), tj3Destroy);
  const auto error = [&] {
    return Invalid("the JPEG image cannot be read: ",
                   tj3GetErrorStr(decoder.get()));
  };
  if (decoder == nullptr ||
      tj3DecompressHeader(decoder.get(), Bytes(file), file.size()) != 0)
    return error();
  tj3Set(decoder.get(), TJPARAM_SCANLIMIT, 500);
  ABSL_ASSIGN_OR_RETURN(Tensor image,
                        NewImage(tj3Get(decoder.get(), TJPARAM_JPEGHEIGHT),
                                 tj3Get(decoder.get(), TJPARAM_JPEGWIDTH)));
  if (tj3Decompress8(decoder.get(), Bytes(file), file.size(),
                     image.mutable_data<uint8_t>(), 0, TJPF_RGB) != 0)
    return error();
  return image;
}

absl::StatusOr<Tensor> DecodePng(std::string_view file) {
  png_image png = {};
  png.version = PNG_IMAGE_VERSION;
  const absl::Cleanup release = [&png] { png_image_free(&png); };
  const auto error = [&] {
    return Invalid("the PNG image cannot be read: ",
                   static_cast<const char*>(png.message));
  };
  if (!png_image_begin_read_from_memory(&png, file.data(), file.size()))
    return error();
  png.format = PNG_FORMAT_RGBA;
  png.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;
  ABSL_ASSIGN_OR_RETURN(const Tensor rgba, NewImage(png.height, png.width, 4));
  if (!png_image_finish_read(&png, nullptr, rgba.mutable_data(), 0, nullptr))
    return error();
  return DropAlpha(rgba);
}

absl::StatusOr<Tensor> DecodeWebp(std::string_view file) {
  int width = 0;
  int height = 0;
  if (!WebPGetInfo(Bytes(file), file.size(), &width, &height))
    return Damaged("WebP");
  ABSL_ASSIGN_OR_RETURN(Tensor image, NewImage(height, width));
  if (!WebPDecodeRGBInto(Bytes(file), file.size(),
                         image.mutable_data<uint8_t>(), image.size(),
                         3 * width))
    return Damaged("WebP");
  return image;
}

absl::StatusOr<Tensor> DecodeTiff(std::string_view file) {
  Cursor cursor{file};
  const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)>
      options(TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
  if (options == nullptr) return absl::ResourceExhaustedError("out of memory");
  const auto silence = [](TIFF*, void*, const char*, const char*, va_list) {
    return 1;
  };
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), silence, nullptr);
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), silence, nullptr);
  TIFFOpenOptionsSetMaxCumulatedMemAlloc(options.get(), 8 * kMaxPixels);
  const auto read = [](thandle_t handle, void* buffer, tmsize_t count) {
    return static_cast<tmsize_t>(Cursor::From(handle).Read(buffer, count));
  };
  const auto write = [](thandle_t, void*, tmsize_t) -> tmsize_t { return 0; };
  const auto seek = [](thandle_t handle, toff_t offset, int whence) -> toff_t {
    Cursor& self = Cursor::From(handle);
    return self.position = offset + (whence == SEEK_SET   ? 0
                                     : whence == SEEK_CUR ? self.position
                                                          : self.file.size());
  };
  const auto close = [](thandle_t) { return 0; };
  const auto size = [](thandle_t handle) -> toff_t {
    return Cursor::From(handle).file.size();
  };
  const std::unique_ptr<TIFF, decltype(&TIFFClose)> tiff(
      TIFFClientOpenExt("image", "rm", &cursor, read, write, seek, close, size,
                        nullptr, nullptr, options.get()),
      TIFFClose);
  if (tiff == nullptr) return Damaged("TIFF");
  uint32_t width = 0;
  uint32_t height = 0;
  TIFFGetField(tiff.get(), TIFFTAG_IMAGEWIDTH, &width);
  TIFFGetField(tiff.get(), TIFFTAG_IMAGELENGTH, &height);
  ABSL_ASSIGN_OR_RETURN(const Tensor rgba, NewImage(height, width, 4));
  if (!TIFFReadRGBAImageOriented(tiff.get(), width, height,
                                 rgba.mutable_data<uint32_t>(),
                                 ORIENTATION_TOPLEFT, 1))
    return Damaged("TIFF");
  return DropAlpha(rgba);
}

absl::StatusOr<Tensor> DecodeJpeg2000(std::string_view file,
                                      OPJ_CODEC_FORMAT format) {
  Cursor cursor{file};
  const std::unique_ptr<opj_stream_t, decltype(&opj_stream_destroy)> stream(
      opj_stream_default_create(OPJ_TRUE), opj_stream_destroy);
  const std::unique_ptr<opj_codec_t, decltype(&opj_destroy_codec)> codec(
      opj_create_decompress(format), opj_destroy_codec);
  if (stream == nullptr || codec == nullptr)
    return absl::ResourceExhaustedError("out of memory");
  opj_stream_set_user_data(stream.get(), &cursor, nullptr);
  opj_stream_set_user_data_length(stream.get(), file.size());
  opj_stream_set_read_function(
      stream.get(), [](void* buffer, OPJ_SIZE_T count, void* handle) {
        const size_t read = Cursor::From(handle).Read(buffer, count);
        return read > 0 ? read : static_cast<OPJ_SIZE_T>(-1);
      });
  opj_stream_set_skip_function(stream.get(), [](OPJ_OFF_T count, void* handle) {
    Cursor::From(handle).position += count;
    return count;
  });
  opj_stream_set_seek_function(
      stream.get(), [](OPJ_OFF_T position, void* handle) -> OPJ_BOOL {
        Cursor::From(handle).position = position;
        return OPJ_TRUE;
      });
  opj_dparameters_t parameters;
  opj_set_default_decoder_parameters(&parameters);
  opj_image_t* planes = nullptr;
  const absl::Cleanup release = [&planes] { opj_image_destroy(planes); };
  if (!opj_setup_decoder(codec.get(), &parameters) ||
      !opj_read_header(stream.get(), codec.get(), &planes))
    return Damaged("JPEG 2000");
  ABSL_ASSIGN_OR_RETURN(
      Tensor image, NewImage(planes->y1 - planes->y0, planes->x1 - planes->x0));
  if (planes->numcomps > 4)
    return Unsupported("the JPEG 2000 image has ", planes->numcomps,
                       " components");
  if (!opj_decode(codec.get(), stream.get(), planes) || planes->numcomps == 0)
    return Damaged("JPEG 2000");
  if (planes->color_space > OPJ_CLRSPC_GRAY)
    return Unsupported("the JPEG 2000 image is neither RGB nor grey");
  for (int channel = 0; channel < 3; ++channel) {
    const opj_image_comp_t& plane =
        planes->comps[planes->numcomps < 3 ? 0 : channel];
    if (plane.data == nullptr || plane.h != image.dim(0) ||
        plane.w != image.dim(1) || plane.prec < 1 || plane.prec > 31) {
      return Unsupported(
          "the JPEG 2000 image has subsampled or oversized components");
    }
    const int64_t levels = int64_t{1} << plane.prec;
    for (int64_t i = 0; i < image.size() / 3; ++i) {
      image.mutable_data<uint8_t>()[3 * i + channel] = ScaleToByte(
          plane.data[i] + (plane.sgnd ? levels / 2 : 0), levels - 1);
    }
  }
  return image;
}

// A little-endian number. Bytes past the end are zero.
uint32_t Field(std::string_view file, size_t offset, size_t bytes) {
  uint32_t value = 0;
  Cursor{file, offset}.Read(&value, bytes);
  return value;
}

// The pixel of 1, 2 or 4 bits at `x`, where the leftmost is the highest.
uint32_t PackedPixel(const uint8_t* row, int64_t x, int bits) {
  return row[x * bits / 8] >> (8 - bits - x * bits % 8) & ((1 << bits) - 1);
}

absl::StatusOr<Tensor> DecodeBmp(std::string_view file) {
  constexpr uint32_t kPlain = 0;
  constexpr uint32_t kBitFields = 3;
  const size_t start = Field(file, 10, 4);
  const size_t header = Field(file, 14, 4);
  const int64_t width = static_cast<int32_t>(Field(file, 18, 4));
  const int64_t signed_height = static_cast<int32_t>(Field(file, 22, 4));
  const int bits = static_cast<int>(Field(file, 28, 2));
  const uint32_t compression = Field(file, 30, 4);
  if (header < 40 || (compression != kPlain && compression != kBitFields))
    return Unsupported("the BMP image is compressed or in the OS/2 format");
  if (bits != 24 &&
      (!std::has_single_bit(static_cast<unsigned>(bits)) || bits > 32))
    return Damaged("BMP");
  ABSL_ASSIGN_OR_RETURN(Tensor image, NewImage(std::abs(signed_height), width));
  const int64_t height = image.dim(0);
  const size_t stride = RoundUp(width * bits, 32) / 8;
  if (start + stride * height > file.size()) return Damaged("BMP");

  uint32_t masks[3];
  for (int channel = 0; channel < 3; ++channel) {
    masks[channel] = compression == kBitFields
                         ? Field(file, 54 + 4 * channel, 4)
                     : bits == 16 ? 0x7C00 >> 5 * channel
                                  : 0xFF0000 >> 8 * channel;
    if (masks[channel] == 0) return Damaged("BMP");
  }
  uint8_t* next = image.mutable_data<uint8_t>();
  for (int64_t y = 0; y < height; ++y) {
    const size_t row =
        start + stride * (signed_height < 0 ? y : height - 1 - y);
    for (int64_t x = 0; x < width; ++x) {
      const uint32_t color =
          bits > 8
              ? Field(file, row + x * bits / 8, bits / 8)
              : Field(file,
                      14 + header + 4 * PackedPixel(Bytes(file) + row, x, bits),
                      3);
      for (uint32_t mask : masks) *next++ = ScaleToByte(color & mask, mask);
    }
  }
  return image;
}

// Consumes white space, comments and a number. Returns -1 if there is none.
int64_t ConsumePnmNumber(std::string_view& text, int max_digits = 9) {
  while ((text = absl::StripLeadingAsciiWhitespace(text)).starts_with('#')) {
    text.remove_prefix(std::min(text.find_first_of("\r\n"), text.size()));
  }
  int64_t number = -1;
  for (; max_digits > 0 && !text.empty() && absl::ascii_isdigit(text[0]);
       --max_digits, text.remove_prefix(1)) {
    number = std::max<int64_t>(number, 0) * 10 + (text[0] - '0');
  }
  return number;
}

// P1 to P3 are a bitmap, grey and colour as text; P4 to P6 the same in binary.
absl::StatusOr<Tensor> DecodePnm(std::string_view file) {
  const bool binary = file[1] >= '4';
  const bool bitmap = file[1] == '1' || file[1] == '4';
  const int channels = file[1] == '3' || file[1] == '6' ? 3 : 1;
  file.remove_prefix(2);
  const int64_t width = ConsumePnmNumber(file);
  const int64_t height = ConsumePnmNumber(file);
  const int64_t maximum = bitmap ? 1 : ConsumePnmNumber(file);
  if (maximum < 1 || maximum > 0xFFFF || file.empty()) return Damaged("PNM");
  file.remove_prefix(1);
  ABSL_ASSIGN_OR_RETURN(Tensor image, NewImage(height, width));
  const int bits = bitmap ? 1 : maximum > 0xFF ? 16 : 8;
  const int64_t stride = CeilDiv(width * channels * bits, 8);
  if (binary && stride * height > std::ssize(file)) return Damaged("PNM");
  uint8_t* next = image.mutable_data<uint8_t>();
  for (int64_t y = 0; y < height; ++y) {
    for (int64_t i = 0; i < width * channels; ++i) {
      int64_t value = 0;
      if (binary) {
        const uint8_t* row = Bytes(file) + y * stride;
        value = bits == 16 ? row[2 * i] << 8 | row[2 * i + 1]
                           : PackedPixel(row, i, bits);
      } else if ((value = ConsumePnmNumber(file, bitmap ? 1 : 9)) < 0) {
        return Damaged("PNM");
      }
      next = std::fill_n(next, 3 / channels,
                         ScaleToByte(bitmap ? 1 - value : value, maximum));
    }
  }
  return image;
}

}  // namespace

absl::StatusOr<Tensor> DecodeImage(std::string_view file) {
  using std::string_view_literals::operator""sv;
  if (file.starts_with("\xFF\xD8\xFF")) return DecodeJpeg(file);
  if (file.starts_with("\x89PNG")) return DecodePng(file);
  if (file.starts_with("RIFF")) return DecodeWebp(file);
  if (file.starts_with("II") || file.starts_with("MM")) return DecodeTiff(file);
  if (file.starts_with("\0\0\0\x0CjP"sv))
    return DecodeJpeg2000(file, OPJ_CODEC_JP2);
  if (file.starts_with("\xFF\x4F\xFF\x51"))
    return DecodeJpeg2000(file, OPJ_CODEC_J2K);
  if (file.starts_with("BM")) return DecodeBmp(file);
  if (file.size() > 2 && file[0] == 'P' && file[1] >= '1' && file[1] <= '6')
    return DecodePnm(file);
  return Invalid(
      "the input is not a BMP, JPEG, JPEG 2000, PNG, PNM, TIFF or WebP file");
}

}  // namespace ortolan::common
