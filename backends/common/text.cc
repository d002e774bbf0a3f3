#include "runtime/ops/text.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/ascii.h"
#include "backends/common/families.h"
#include "re2/re2.h"

namespace ortolan::common {
namespace {

using Pieces = std::vector<std::string_view>;

absl::Status RunStringNormalizer(const StringNormalizerOp& op,
                                 RunContext& context) {
  std::vector<std::string> kept;
  for (const std::string& word : context.input(0).span<std::string>()) {
    if (!op.stop_words.empty()) {
      ABSL_ASSIGN_OR_RETURN(const std::string compared,
                            ChangeCase(word, op.comparison_case));
      if (op.stop_words.contains(compared)) continue;
    }
    ABSL_ASSIGN_OR_RETURN(kept.emplace_back(),
                          ChangeCase(word, op.output_case));
  }
  Shape shape = context.shape(0);
  shape.back() = std::max<int64_t>(std::ssize(kept), 1);
  ABSL_ASSIGN_OR_RETURN(const Tensor y, context.AllocateOutput(0, shape));
  std::move(kept.begin(), kept.end(), y.mutable_data<std::string>());
  return absl::OkStatus();
}

absl::Status RunStringConcat(const StringConcatOp& /*op*/,
                             RunContext& context) {
  const Tensor& y = context.output(0);
  const Shape a_strides = BroadcastStrides(context.shape(0), y.shape());
  const Shape b_strides = BroadcastStrides(context.shape(1), y.shape());
  Shape index(y.rank());
  for (std::string& joined : y.mutable_span<std::string>()) {
    joined = context.input(0).data<std::string>()[OffsetOf(index, a_strides)] +
             context.input(1).data<std::string>()[OffsetOf(index, b_strides)];
    NextIndex(y.shape(), index);
  }
  return absl::OkStatus();
}

// Makes output 0, which is input 0 with one more axis, as long as the longest
// of `rows`.
absl::Status WritePadded(const std::vector<Pieces>& rows,
                         std::string_view padding, RunContext& context) {
  size_t width = 0;
  for (const Pieces& row : rows) width = std::max(width, row.size());
  Shape shape = context.shape(0);
  shape.push_back(static_cast<int64_t>(width));
  ABSL_ASSIGN_OR_RETURN(const Tensor y, context.AllocateOutput(0, shape));
  std::string* next = y.mutable_data<std::string>();
  for (const Pieces& row : rows) {
    next = std::copy(row.begin(), row.end(), next);
    next = std::fill_n(next, width - row.size(), padding);
  }
  return absl::OkStatus();
}

// As Python's str.split.
Pieces Split(const StringSplitOp& op, std::string_view text) {
  const bool at_spaces = op.delimiter.empty();
  Pieces pieces;
  while (true) {
    if (at_spaces) text = absl::StripLeadingAsciiWhitespace(text);
    if (at_spaces && text.empty()) return pieces;
    size_t end =
        at_spaces ? text.find_first_of(" \t\n\v\f\r") : text.find(op.delimiter);
    if (std::ssize(pieces) == op.max_splits) end = std::string_view::npos;
    pieces.push_back(text.substr(0, end));
    if (end == std::string_view::npos) return pieces;
    text.remove_prefix(end + op.delimiter.size());
  }
}

absl::Status RunStringSplit(const StringSplitOp& op, RunContext& context) {
  std::vector<Pieces> rows;
  for (const std::string& text : context.input(0).span<std::string>())
    rows.push_back(Split(op, text));
  if (context.has_output(1)) {
    ABSL_ASSIGN_OR_RETURN(const Tensor counts,
                          context.AllocateOutput(1, context.shape(0)));
    std::transform(rows.begin(), rows.end(), counts.mutable_data<int64_t>(),
                   [](const Pieces& row) { return std::ssize(row); });
  }
  return context.has_output(0) ? WritePadded(rows, "", context)
                               : absl::OkStatus();
}

absl::Status RunRegexFullMatch(const RegexFullMatchOp& op,
                               RunContext& context) {
  const Tensor& x = context.input(0);
  for (int64_t i = 0; i < x.size(); ++i) {
    context.output(0).mutable_data<bool>()[i] =
        RE2::FullMatch(x.data<std::string>()[i], *op.pattern);
  }
  return absl::OkStatus();
}

bool StartsCharacter(char byte) { return (byte & 0xC0) != 0x80; }

size_t NextCharacter(std::string_view text, size_t position) {
  do {
    ++position;
  } while (position < text.size() && !StartsCharacter(text[position]));
  return position;
}

// Returns whether the token is long enough to keep.
bool AddToken(const TokenizerOp& op, std::string_view token, Pieces& tokens) {
  if (std::count_if(token.begin(), token.end(), StartsCharacter) <
      op.min_characters)
    return false;
  tokens.push_back(token);
  return true;
}

void AddSeparated(const TokenizerOp& op, const RE2& separator,
                  std::string_view text, Pieces& tokens) {
  size_t position = 0;
  std::string_view match;
  while (position < text.size() &&
         separator.Match(text, position, text.size(), RE2::UNANCHORED, &match,
                         1)) {
    const size_t begin = match.data() - text.data();
    AddToken(op, text.substr(position, begin - position), tokens);
    position =
        match.empty() ? NextCharacter(text, begin) : begin + match.size();
  }
  if (position < text.size()) AddToken(op, text.substr(position), tokens);
}

Pieces Tokenize(const TokenizerOp& op, std::string_view text) {
  Pieces tokens;
  if (op.token != nullptr) {
    size_t position = 0;
    std::string_view match;
    while (position < text.size() &&
           op.token->Match(text, position, text.size(), RE2::UNANCHORED, &match,
                           1)) {
      const size_t begin = match.data() - text.data();
      position = AddToken(op, match, tokens) ? begin + match.size()
                                             : NextCharacter(text, begin);
    }
  } else if (op.separators.empty()) {
    for (size_t begin = 0; begin < text.size();
         begin = NextCharacter(text, begin)) {
      AddToken(op, text.substr(begin, NextCharacter(text, begin) - begin),
               tokens);
    }
  } else {
    tokens = {text};
    for (const auto& separator : op.separators) {
      for (std::string_view piece : std::exchange(tokens, {}))
        AddSeparated(op, *separator, piece, tokens);
    }
  }
  return tokens;
}

absl::Status RunTokenizer(const TokenizerOp& op, RunContext& context) {
  const absl::Span<const std::string> texts =
      context.input(0).span<std::string>();
  std::vector<Pieces> rows;
  for (const std::string& text : texts) rows.push_back(Tokenize(op, text));
  if (op.mark && std::any_of(rows.begin(), rows.end(),
                             [](const Pieces& row) { return !row.empty(); })) {
    for (Pieces& row : rows) {
      row.insert(row.begin(), "\x02");
      row.push_back("\x03");
    }
  }
  return WritePadded(rows, op.padding, context);
}

// Counts the n-grams whose tokens are `step` apart.
void CountGrams(const TfIdfVectorizerOp& op, absl::Span<const int64_t> tokens,
                int64_t step, float* counts) {
  // A single token is the same at every step.
  const int64_t min_length =
      std::max<int64_t>(op.min_length, step == 1 ? 1 : 2);
  for (size_t first = 0; first < tokens.size(); ++first) {
    int64_t state = 0;
    int64_t length = 1;
    for (size_t i = first; i < tokens.size() && length <= op.max_length &&
                           tokens[i] != KeyIndex::kMissing;
         i += step, ++length) {
      const auto next = op.transitions.find({state, tokens[i]});
      if (next == op.transitions.end()) break;
      state = next->second;
      const int64_t column = op.columns[state];
      if (column < 0 || length < min_length) continue;
      const float weight = op.weights.empty() ? 1 : op.weights[column];
      counts[column] = op.binary ? weight : counts[column] + weight;
    }
  }
}

absl::Status RunTfIdfVectorizer(const TfIdfVectorizerOp& op,
                                RunContext& context) {
  const Tensor& x = context.input(0);
  const int64_t rows = context.output(0).size() / op.width;
  const int64_t length = x.size() / rows;
  const int64_t steps =
      op.max_length == 1 ? 1 : std::min(op.max_skip, length) + 1;
  context.ParallelRanges(
      rows, op.width + 32 * length, [&](IndexRange range, int) {
        std::vector<int64_t> tokens(length);
        for (int64_t row = range.begin; row < range.end; ++row) {
          for (int64_t i = 0; i < length; ++i)
            tokens[i] = op.tokens.Find(x, row * length + i);
          float* counts =
              context.output(0).mutable_data<float>() + row * op.width;
          std::fill_n(counts, op.width, 0);
          for (int64_t step = 1; step <= steps; ++step)
            CountGrams(op, tokens, step, counts);
        }
      });
  return absl::OkStatus();
}

}  // namespace

void AddTextKernels(KernelTable& table) {
  table.Add(RunRegexFullMatch);
  table.Add(RunStringConcat);
  table.Add(RunStringNormalizer);
  table.Add(RunStringSplit);
  table.Add(RunTfIdfVectorizer);
  table.Add(RunTokenizer);
}

}  // namespace ortolan::common
