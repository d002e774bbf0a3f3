// Operators on strings, which hold UTF-8.

#ifndef ORTOLAN_RUNTIME_OPS_TEXT_H_
#define ORTOLAN_RUNTIME_OPS_TEXT_H_

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "runtime/ir/op.h"
#include "runtime/ir/op_registry.h"
#include "runtime/ops/ml/key_index.h"

namespace re2 {
class RE2;
}  // namespace re2

namespace ortolan {

enum class LetterCase : uint8_t { kKeep, kLower, kUpper };

// Maps each code point by Unicode's simple rules, whatever the locale.
absl::StatusOr<std::string> ChangeCase(std::string_view text,
                                       LetterCase letter_case);

// Drops stop words from [n] or [1, n], and changes the case of the rest.
struct StringNormalizerOp : Op {
  OpTraits traits() const override { return {.late_outputs = true}; }
  absl::Status Infer(InferContext& context) const override;

  LetterCase output_case = LetterCase::kKeep;
  // The case in which words are compared, and `stop_words` are held.
  LetterCase comparison_case = LetterCase::kKeep;
  absl::flat_hash_set<std::string> stop_words;
};

struct StringConcatOp : Op {
  absl::Status Infer(InferContext& context) const override;
};

struct StringSplitOp : Op {
  OpTraits traits() const override { return {.late_outputs = true}; }
  absl::Status Infer(InferContext& context) const override;

  // Empty for runs of white space.
  std::string delimiter;
  // Negative for no limit.
  int64_t max_splits = -1;
};

struct RegexFullMatchOp : Op {
  absl::Status Infer(InferContext& context) const override;

  std::shared_ptr<const re2::RE2> pattern;
};

// Adds an axis of tokens. With neither `token` nor `separators`, each character
// is one.
struct TokenizerOp : Op {
  OpTraits traits() const override { return {.late_outputs = true}; }
  absl::Status Infer(InferContext& context) const override;

  std::shared_ptr<const re2::RE2> token;
  // Applied one after the other.
  std::vector<std::shared_ptr<const re2::RE2>> separators;
  int64_t min_characters = 1;
  // Whether to put the bytes 2 and 3 round each string's tokens.
  bool mark = false;
  std::string padding;
};

// Counts the n-grams in each row of [n] or [rows, n].
struct TfIdfVectorizerOp : Op {
  absl::Status Infer(InferContext& context) const override;

  KeyIndex tokens;
  // A trie of the n-grams: the next state, by state and position in `tokens`.
  // State 0 is the start.
  absl::flat_hash_map<std::pair<int64_t, int64_t>, int64_t> transitions;
  // By state, the output column of the n-gram that ends there, or -1.
  std::vector<int64_t> columns = {-1};
  int64_t width = 0;
  // By column. Empty for all ones.
  std::vector<float> weights;
  // Whether an n-gram counts once however often it occurs.
  bool binary = false;
  int64_t min_length = 1;
  int64_t max_length = 1;
  int64_t max_skip = 0;
};

void RegisterTextOps(OpRegistry& registry);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_OPS_TEXT_H_
