// The operators of ai.onnx.ml that prepare features and present results.

#ifndef ORTOLAN_RUNTIME_OPS_ML_FEATURES_H_
#define ORTOLAN_RUNTIME_OPS_ML_FEATURES_H_

#include <cstdint>
#include <vector>

#include "runtime/ir/op.h"
#include "runtime/ir/op_registry.h"
#include "runtime/ops/ml/key_index.h"

namespace ortolan {

// LabelEncoder and CategoryMapper.
struct LookupOp : Op {
  absl::Status Infer(InferContext& context) const override;

  KeyIndex keys;
  Tensor values;
  // One element, for a key that is missing.
  Tensor fallback;
};

struct OneHotEncoderOp : Op {
  absl::Status Infer(InferContext& context) const override;

  KeyIndex categories;
  // Otherwise an unknown category is an error.
  bool allow_unknown = true;
};

// Gathers along the last axis.
struct ArrayFeatureExtractorOp : Op {
  absl::Status Infer(InferContext& context) const override;
};

// Joins the inputs' rows, each cut or padded with zeros to its width.
struct FeatureVectorizerOp : Op {
  absl::Status Infer(InferContext& context) const override;

  std::vector<int64_t> widths;
};

// Divides each row of floats by its norm, unless that is zero.
struct NormalizerOp : Op {
  enum class Norm : uint8_t { kMax, kL1, kL2 };

  absl::Status Infer(InferContext& context) const override;

  Norm norm = Norm::kMax;
};

// Makes a map from each row.
struct ZipMapOp : Op {
  OpTraits traits() const override { return {.late_outputs = true}; }
  absl::Status Infer(InferContext& context) const override;

  Tensor keys;
};

// Spreads a map's values over one row.
struct DictVectorizerOp : Op {
  absl::Status Infer(InferContext& context) const override;

  KeyIndex vocabulary;
};

// Makes one row from a map's values, in the order of their integer keys.
struct CastMapOp : Op {
  OpTraits traits() const override { return {.late_outputs = true}; }
  absl::Status Infer(InferContext& context) const override;

  // If positive, the row's length, and each key is a position in it.
  int64_t sparse_length = 0;
};

// MurmurHash3's 32-bit hash of each element's bytes.
struct MurmurHashOp : Op {
  absl::Status Infer(InferContext& context) const override;

  uint32_t seed = 0;
};

void RegisterFeatureOps(OpRegistry& registry);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_OPS_ML_FEATURES_H_
