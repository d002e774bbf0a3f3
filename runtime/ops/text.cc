#include "runtime/ops/text.h"

#include <algorithm>
#include <string_view>

#include "absl/strings/ascii.h"
#include "re2/re2.h"
#include "runtime/ir/op_registry.h"
#include "runtime/ir/parse_context.h"
#include "runtime/ops/ml/attributes.h"
#include "utf8proc.h"

namespace ortolan {
namespace {

absl::StatusOr<std::shared_ptr<const RE2>> CompilePattern(
    const std::string& pattern, bool longest_match) {
  RE2::Options options(RE2::Quiet);
  options.set_longest_match(longest_match);
  auto regex = std::make_shared<const RE2>(pattern, options);
  if (!regex->ok())
    return Invalid("\"", pattern,
                   "\" is not a regular expression: ", regex->error());
  return regex;
}

absl::StatusOr<OpPtr> ParseStringNormalizer(ParseContext& context) {
  StringNormalizerOp op;
  op.output_case = static_cast<LetterCase>(
      context.Choice("case_change_action", {"NONE", "LOWER", "UPPER"}));
  if (!context.Bool("is_case_sensitive"))
    op.comparison_case = LetterCase::kLower;
  for (const std::string& word : context.Strings("stopwords")) {
    ABSL_ASSIGN_OR_RETURN(std::string compared,
                          ChangeCase(word, op.comparison_case));
    op.stop_words.insert(std::move(compared));
  }
  return MakeOp(std::move(op));
}

absl::StatusOr<OpPtr> ParseStringSplit(ParseContext& context) {
  StringSplitOp op;
  op.delimiter = context.String("delimiter", "");
  op.max_splits = context.Int("maxsplit", -1);
  return MakeOp(std::move(op));
}

absl::StatusOr<OpPtr> ParseRegexFullMatch(ParseContext& context) {
  RegexFullMatchOp op;
  ABSL_ASSIGN_OR_RETURN(op.pattern,
                        CompilePattern(context.String("pattern"), false));
  return MakeOp(std::move(op));
}

absl::StatusOr<OpPtr> ParseTokenizer(ParseContext& context) {
  TokenizerOp op;
  op.mark = context.Bool("mark");
  op.padding = context.String("pad_value");
  op.min_characters = context.Int("mincharnum");
  if (op.min_characters < 1)
    return Invalid("mincharnum is ", op.min_characters,
                   ", but must be positive");
  const std::vector<std::string> separators = context.Strings("separators");
  if (separators.empty()) {
    const std::string token = context.String("tokenexp", "");
    if (token.empty())
      return Invalid("either separators or tokenexp must be given");
    if (token != ".") {
      ABSL_ASSIGN_OR_RETURN(op.token, CompilePattern(token, true));
    }
  } else if (separators.size() > 1 || !separators[0].empty()) {
    for (const std::string& separator : separators) {
      ABSL_ASSIGN_OR_RETURN(op.separators.emplace_back(),
                            CompilePattern(separator, true));
    }
  }
  return MakeOp(std::move(op));
}

absl::StatusOr<OpPtr> ParseTfIdfVectorizer(ParseContext& context) {
  TfIdfVectorizerOp op;
  const std::string mode = context.String("mode");
  op.binary = context.Choice("mode", {"TF", "IDF", "TFIDF"}) == 1;
  op.min_length = context.Int("min_gram_length");
  op.max_length = context.Int("max_gram_length");
  op.max_skip = context.Int("max_skip_count");
  if (op.min_length < 1 || op.max_length < op.min_length)
    return Invalid("n-grams cannot have lengths from ", op.min_length, " to ",
                   op.max_length);
  if (op.max_skip < 0) return Invalid("max_skip_count is negative");
  const Tensor pool = OneListOf(context, {"pool_strings", "pool_int64s"});
  op.tokens = KeyIndex(pool);
  if (op.tokens.holds_strings() !=
      (context.element_type(0) == DataType::kString)) {
    return Invalid("the pool has type ", pool.type(),
                   ", but the input has type ", context.element_type(0));
  }

  const std::vector<int64_t> columns = context.Ints("ngram_indexes");
  for (int64_t column : columns) {
    if (column < 0 || column >= kMaxElements)
      return Invalid("ngram_indexes holds ", column);
    op.width = std::max(op.width, column + 1);
  }
  if (mode != "TF") op.weights = context.Floats("weights");
  if (!op.weights.empty() && std::ssize(op.weights) < op.width)
    return Invalid("there are ", op.weights.size(), " weights for ", op.width,
                   " columns");

  // The pool holds all the 1-grams, then all the 2-grams, and so on.
  std::vector<int64_t> starts = context.Ints("ngram_counts");
  starts.push_back(pool.size());
  size_t gram = 0;
  for (int64_t length = 1; length < std::ssize(starts); ++length) {
    const int64_t begin = starts[length - 1];
    const int64_t end = starts[length];
    if (begin < 0 || begin > end || end > pool.size() ||
        (end - begin) % length != 0) {
      return Invalid("ngram_counts does not cut whole ", length,
                     "-grams from the pool");
    }
    for (int64_t first = begin; first < end; first += length) {
      if (gram == columns.size())
        return Invalid("the pool holds more n-grams than ngram_indexes");
      int64_t state = 0;
      for (int64_t i = first; i < first + length; ++i) {
        const auto [next, added] = op.transitions.try_emplace(
            {state, op.tokens.Find(pool, i)}, std::ssize(op.columns));
        if (added) op.columns.push_back(-1);
        state = next->second;
      }
      op.columns[state] = columns[gram++];
    }
  }
  return MakeOp(std::move(op));
}

absl::Status CheckVectorOrMatrix(const Operands& operands) {
  if (operands.rank(0) == 1 || operands.rank(0) == 2) return absl::OkStatus();
  return Invalid("the input has shape ", ShapeString(operands.shape(0)),
                 ", but must be a vector or a matrix");
}

}  // namespace

absl::StatusOr<std::string> ChangeCase(std::string_view text,
                                       LetterCase letter_case) {
  if (letter_case == LetterCase::kKeep) return std::string(text);
  const bool lower = letter_case == LetterCase::kLower;
  std::string result;
  result.reserve(text.size());
  while (!text.empty()) {
    if (absl::ascii_isascii(text[0])) {
      result +=
          lower ? absl::ascii_tolower(text[0]) : absl::ascii_toupper(text[0]);
      text.remove_prefix(1);
      continue;
    }
    utf8proc_int32_t code = 0;
    const auto length = utf8proc_iterate(
        reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text), &code);
    if (length < 0) return Invalid("a string is not valid UTF-8");
    // utf8proc alone gives the sharp s a capital.
    if (code != U'\u00DF')
      code = lower ? utf8proc_tolower(code) : utf8proc_toupper(code);
    uint8_t bytes[4];
    result.append(reinterpret_cast<const char*>(bytes),
                  utf8proc_encode_char(code, bytes));
    text.remove_prefix(length);
  }
  return result;
}

absl::Status StringNormalizerOp::Infer(InferContext& context) const {
  if (context.rank(0) == 1 ||
      (context.rank(0) == 2 && context.shape(0)[0] == 1))
    return absl::OkStatus();
  return Invalid("the input has shape ", ShapeString(context.shape(0)),
                 ", but must be [n] or [1,n]");
}

absl::Status StringConcatOp::Infer(InferContext& context) const {
  ABSL_ASSIGN_OR_RETURN(const Shape shape,
                        BroadcastShapes(context.shape(0), context.shape(1)));
  return context.SetOutput(0, shape);
}

absl::Status StringSplitOp::Infer(InferContext& /*context*/) const {
  return absl::OkStatus();
}

absl::Status RegexFullMatchOp::Infer(InferContext& context) const {
  return context.SetOutput(0, context.shape(0));
}

absl::Status TokenizerOp::Infer(InferContext& context) const {
  return CheckVectorOrMatrix(context);
}

absl::Status TfIdfVectorizerOp::Infer(InferContext& context) const {
  if (context.rank(0) == 0) return context.SetOutput(0, {width});
  ABSL_RETURN_IF_ERROR(CheckVectorOrMatrix(context));
  Shape shape = context.shape(0);
  shape.back() = width;
  return context.SetOutput(0, shape);
}

void RegisterTextOps(OpRegistry& registry) {
  registry.Add("RegexFullMatch", ParseRegexFullMatch);
  registry.Add("StringConcat",
               [](ParseContext&) { return MakeOp(StringConcatOp()); });
  registry.Add("StringNormalizer", ParseStringNormalizer);
  registry.Add("StringSplit", ParseStringSplit);
  registry.Add("TfIdfVectorizer", ParseTfIdfVectorizer);
  registry.Add(kMicrosoftDomain, "Tokenizer", ParseTokenizer,
               "x:string -> y:string");
}

}  // namespace ortolan
