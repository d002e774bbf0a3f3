#include "runtime/ops/ml/features.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "backends/common/families.h"
#include "runtime/ops/ml/scoring.h"
#include "runtime/tensor/convert.h"

namespace ortolan::common {
namespace {

// Strings start empty anyway.
void ZeroNumbers(const Tensor& tensor) {
  if (tensor.type() != DataType::kString)
    std::fill_n(tensor.mutable_data(), tensor.byte_size(), std::byte{0});
}

void CopyElement(const Tensor& from, int64_t from_index, const Tensor& to,
                 int64_t to_index) {
  if (from.type() == DataType::kFloat) {
    to.mutable_data<float>()[to_index] = from.data<float>()[from_index];
  } else if (from.type() == DataType::kInt64) {
    to.mutable_data<int64_t>()[to_index] = from.data<int64_t>()[from_index];
  } else {
    CopyElements(from, from_index, to, to_index, 1);
  }
}

absl::Status RunLookup(const LookupOp& op, RunContext& context) {
  const Tensor& x = context.input(0);
  context.ParallelRanges(x.size(), 16, [&](IndexRange range, int) {
    for (int64_t i = range.begin; i < range.end; ++i) {
      const int64_t found = op.keys.Find(x, i);
      CopyElement(found == KeyIndex::kMissing ? op.fallback : op.values,
                  std::max<int64_t>(found, 0), context.output(0), i);
    }
  });
  return absl::OkStatus();
}

absl::Status RunOneHotEncoder(const OneHotEncoderOp& op, RunContext& context) {
  const Tensor& x = context.input(0);
  ZeroNumbers(context.output(0));
  for (int64_t i = 0; i < x.size(); ++i) {
    const int64_t category = op.categories.Find(x, i);
    if (category != KeyIndex::kMissing) {
      context.output(0)
          .mutable_data<float>()[i * op.categories.size() + category] = 1;
    } else if (!op.allow_unknown) {
      return Invalid("element ", i,
                     " of the input is not among the categories");
    }
  }
  return absl::OkStatus();
}

absl::Status RunArrayFeatureExtractor(const ArrayFeatureExtractorOp& /*op*/,
                                      RunContext& context) {
  const Tensor& x = context.input(0);
  const absl::Span<const int64_t> indices = context.input(1).span<int64_t>();
  const int64_t width = x.dim(-1);
  for (int64_t index : indices) {
    if (index < 0 || index >= width)
      return Invalid("index ", index, " is outside [0, ", width, ")");
  }
  for (int64_t row = 0, position = 0; row < x.size(); row += width) {
    for (int64_t index : indices)
      CopyElement(x, row + index, context.output(0), position++);
  }
  return absl::OkStatus();
}

absl::Status RunFeatureVectorizer(const FeatureVectorizerOp& op,
                                  RunContext& context) {
  const Tensor& y = context.output(0);
  ZeroNumbers(y);
  float* first = y.mutable_data<float>();
  for (int i = 0; i < context.num_inputs(); first += op.widths[i++]) {
    const Tensor& x = context.input(i);
    const int64_t width = x.size() / y.dim(0);
    for (int64_t row = 0; row < y.dim(0); ++row) {
      ConvertElements(x.type(), x.data() + row * width * ElementSize(x.type()),
                      DataType::kFloat, first + row * y.dim(1),
                      std::min(width, op.widths[i]));
    }
  }
  return absl::OkStatus();
}

// Sums in several chains, which the compiler can vectorise.
template <typename Term>
float SumOf(absl::Span<const float> row, Term term) {
  constexpr size_t kChains = 8;
  float sums[kChains] = {};
  size_t i = 0;
  for (; i + kChains <= row.size(); i += kChains) {
    for (size_t j = 0; j < kChains; ++j) sums[j] += term(row[i + j]);
  }
  float sum = i == 0 ? 0 : std::accumulate(sums, sums + kChains, 0.0f);
  for (; i < row.size(); ++i) sum += term(row[i]);
  return sum;
}

float Norm(NormalizerOp::Norm norm, absl::Span<const float> row) {
  if (norm == NormalizerOp::Norm::kMax)
    return *std::max_element(row.begin(), row.end());
  if (norm == NormalizerOp::Norm::kL1)
    return SumOf(row, [](float x) { return std::abs(x); });
  return std::sqrt(SumOf(row, [](float x) { return x * x; }));
}

absl::Status RunNormalizer(const NormalizerOp& op, RunContext& context) {
  const Tensor& x = context.input(0);
  const int64_t width = x.dim(-1);
  context.ParallelRanges(SampleCount(x), 2 * width, [&](IndexRange rows, int) {
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const absl::Span<const float> values =
          x.span<float>().subspan(row * width, width);
      const float norm = Norm(op.norm, values);
      const float divisor = norm == 0 ? 1 : norm;
      std::transform(values.begin(), values.end(),
                     context.output(0).mutable_data<float>() + row * width,
                     [divisor](float value) { return value / divisor; });
    }
  });
  return absl::OkStatus();
}

absl::Status RunZipMap(const ZipMapOp& op, RunContext& context) {
  ABSL_ASSIGN_OR_RETURN(const Tensor x, context.input(0).Clone());
  const int64_t width = op.keys.size();
  std::vector<Value> maps;
  maps.reserve(SampleCount(x));
  for (int64_t first = 0; first < x.size(); first += width) {
    maps.push_back(Value::Map(
        op.keys, Tensor(DataType::kFloat, {width},
                        x.mutable_data<float>() + first, x.owner())));
  }
  return context.SetOutput(
      0, Value::Sequence(ValueType::Map(op.keys.type(), DataType::kFloat),
                         std::move(maps)));
}

absl::Status RunDictVectorizer(const DictVectorizerOp& op,
                               RunContext& context) {
  const Value& map = context.input_value(0);
  ZeroNumbers(context.output(0));
  for (int64_t i = 0; i < map.keys().size(); ++i) {
    const int64_t column = op.vocabulary.Find(map.keys(), i);
    if (column != KeyIndex::kMissing)
      CopyElement(map.values(), i, context.output(0), column);
  }
  return absl::OkStatus();
}

absl::Status CastElement(const Tensor& from, int64_t from_index,
                         const Tensor& to, int64_t to_index) {
  if (from.type() == to.type()) {
    CopyElement(from, from_index, to, to_index);
  } else if (to.type() == DataType::kString) {
    to.mutable_data<std::string>()[to_index] =
        absl::StrFormat("%f", ElementAs<float>(from, from_index));
  } else if (from.type() != DataType::kString) {
    to.mutable_data<int64_t>()[to_index] = ElementAs<int64_t>(from, from_index);
  } else {
    const std::string& text = from.data<std::string>()[from_index];
    const bool parsed =
        to.type() == DataType::kFloat
            ? absl::SimpleAtof(text, to.mutable_data<float>() + to_index)
            : absl::SimpleAtoi(text, to.mutable_data<int64_t>() + to_index);
    if (!parsed) return Invalid("\"", text, "\" cannot be read as ", to.type());
  }
  return absl::OkStatus();
}

absl::Status RunCastMap(const CastMapOp& op, RunContext& context) {
  const Value& map = context.input_value(0);
  const absl::Span<const int64_t> keys = map.keys().span<int64_t>();
  const bool sparse = op.sparse_length > 0;
  ABSL_ASSIGN_OR_RETURN(const Tensor y, context.AllocateOutput(
                                            0, {1, sparse ? op.sparse_length
                                                          : std::ssize(keys)}));
  if (y.size() == 0) return absl::OkStatus();
  ZeroNumbers(y);
  if (y.type() == DataType::kString)
    std::fill_n(y.mutable_data<std::string>(), y.size(), "0.f");
  std::vector<int64_t> order(keys.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(),
            [&](int64_t a, int64_t b) { return keys[a] < keys[b]; });
  for (int64_t i = 0; i < std::ssize(order); ++i) {
    const int64_t column = sparse ? keys[order[i]] : i;
    if (column < 0) return Invalid("key ", column, " is negative");
    if (column < y.size())
      ABSL_RETURN_IF_ERROR(CastElement(map.values(), order[i], y, column));
  }
  return absl::OkStatus();
}

uint32_t MurmurHash(std::string_view bytes, uint32_t hash) {
  for (size_t i = 0; i < bytes.size(); i += 4) {
    const size_t length = std::min<size_t>(4, bytes.size() - i);
    uint32_t word = 0;
    std::memcpy(&word, bytes.data() + i, length);
    hash ^= std::rotl(word * 0xcc9e2d51, 15) * 0x1b873593;
    if (length == 4) hash = std::rotl(hash, 13) * 5 + 0xe6546b64;
  }
  hash ^= static_cast<uint32_t>(bytes.size());
  hash = (hash ^ hash >> 16) * 0x85ebca6b;
  hash = (hash ^ hash >> 13) * 0xc2b2ae35;
  return hash ^ hash >> 16;
}

absl::Status RunMurmurHash(const MurmurHashOp& op, RunContext& context) {
  const Tensor& x = context.input(0);
  const size_t size = ElementSize(x.type());
  for (int64_t i = 0; i < x.size(); ++i) {
    const std::string_view bytes =
        x.type() == DataType::kString
            ? x.data<std::string>()[i]
            : std::string_view(x.data<char>() + i * size, size);
    context.output(0).mutable_data<uint32_t>()[i] = MurmurHash(bytes, op.seed);
  }
  return absl::OkStatus();
}

}  // namespace

void AddFeatureKernels(KernelTable& table) {
  table.Add(RunArrayFeatureExtractor);
  table.Add(RunCastMap);
  table.Add(RunDictVectorizer);
  table.Add(RunFeatureVectorizer);
  table.Add(RunLookup);
  table.Add(RunMurmurHash);
  table.Add(RunNormalizer);
  table.Add(RunOneHotEncoder);
  table.Add(RunZipMap);
}

}  // namespace ortolan::common
