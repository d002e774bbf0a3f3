#include "backends/onednn/formula_plan.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"

namespace ortolan::onednn {
namespace {

// All the registers together stay in the first-level cache.
constexpr int64_t kRegisterFloats = 6144;
constexpr int64_t kMostBlockFloats = 1024;
constexpr int64_t kLineFloats = 16;

int64_t CostOf(const Operation& operation) {
  using enum UnaryKind;
  constexpr int64_t kTranscendental = 4;
  constexpr UnaryKind kCheap[] = {kAbs,       kCeil, kFloor, kHardSigmoid,
                                  kLeakyRelu, kNeg,  kRound, kSign};
  if (operation.form == Operation::Form::kUnary)
    return absl::c_linear_search(kCheap, operation.unary) ? 1 : kTranscendental;
  return operation.Is(BinaryKind::kPow) ? kTranscendental : 1;
}

}  // namespace

class FormulaPlan::Builder {
 public:
  Builder(const Formula& formula, absl::Span<const ShapeView> inputs,
          FormulaPlan& plan)
      : formula_(formula), plan_(plan) {
    for (ShapeView shape : inputs)
      operands_.push_back({Shape(shape.begin(), shape.end())});
    for (const Formula::Term& term : formula.terms)
      operands_.push_back(
          {*BroadcastShapes(operands_[term.a].shape, operands_[term.b].shape)});
  }

  void Build(bool keep_last_axis) {
    AddPass(static_cast<int>(operands_.size()) - 1, -1, keep_last_axis);
  }

 private:
  struct Operand {
    Shape shape;
    // Where an earlier pass has left it.
    int64_t scratch_offset = -1;
  };

  const Formula::Term& TermOf(int operand) const {
    return formula_.terms[operand - formula_.num_inputs];
  }

  void AddPass(int root, int64_t scratch_offset, bool keep_last_axis) {
    const Shape& shape = operands_[root].shape;
    const auto computed_here = [&](int i) {
      return i >= formula_.num_inputs &&
             NumElements(operands_[i].shape) == NumElements(shape);
    };
    // The last term that reads each operand, or -1 if this pass needs none.
    absl::InlinedVector<int, 16> last_reader(root + 1, -1);
    last_reader[root] = root;
    for (int i = root; i >= 0; --i) {
      if (last_reader[i] < 0 || !computed_here(i)) continue;
      for (int read : {TermOf(i).a, TermOf(i).b})
        last_reader[read] = std::max(last_reader[read], i);
    }

    Pass pass{.scratch_offset = scratch_offset};
    absl::InlinedVector<int, 16> place(root + 1);
    for (int i = 0; i <= root; ++i) {
      if (last_reader[i] < 0 || computed_here(i)) continue;
      Operand& operand = operands_[i];
      const bool input = i < formula_.num_inputs;
      if (!input && operand.scratch_offset < 0) {
        operand.scratch_offset =
            std::exchange(plan_.scratch_floats_,
                          plan_.scratch_floats_ +
                              RoundUp(NumElements(operand.shape), kLineFloats));
        AddPass(i, operand.scratch_offset, false);
      }
      place[i] = static_cast<int>(pass.sources.size());
      pass.sources.push_back({input ? i : -1, operand.scratch_offset,
                              BroadcastStrides(operand.shape, shape)});
    }

    const int sources = static_cast<int>(pass.sources.size());
    // The operand that each register holds.
    absl::InlinedVector<int, 8> holders;
    for (int i = 0; i <= root; ++i) {
      if (last_reader[i] < 0 || !computed_here(i)) continue;
      const size_t free =
          absl::c_find_if(
              holders, [&](int holder) { return last_reader[holder] <= i; }) -
          holders.begin();
      if (free == holders.size()) holders.emplace_back();
      holders[free] = i;
      place[i] = sources + static_cast<int>(free);
      const Formula::Term& term = TermOf(i);
      pass.codes.push_back({FindOperationKernel(term.operation), term.operation,
                            place[term.a], place[term.b],
                            static_cast<int>(free)});
      pass.cost += CostOf(term.operation);
    }
    pass.registers = static_cast<int>(holders.size());
    MergeAxes(shape, keep_last_axis, pass);
    if (pass.codes.size() > 1 && pass.shape.back() >= ChainWidth())
      LinkCodes(pass);
    plan_.passes_.push_back(std::move(pass));
  }

  static void LinkCodes(Pass& pass) {
    const int sources = static_cast<int>(pass.sources.size());
    const auto is_broadcast = [&](int operand) {
      return operand < sources && pass.sources[operand].strides.back() == 0;
    };
    // Each code is followed by a store, which gets an operand only if some
    // later link reads it. These are the latest to each register.
    absl::InlinedVector<size_t, 8> stores(pass.registers);
    const auto read = [&](int operand) {
      if (operand >= sources)
        pass.chain[stores[operand - sources]].operand = operand;
      return operand;
    };
    int held = LinkCode::kNoOperand;
    for (const Code& code : pass.codes) {
      if (code.a != held && code.b != held) {
        held = code.a;
        pass.chain.push_back(
            {{is_broadcast(held) ? Link::kLoadBroadcast : Link::kLoad},
             read(held)});
      }
      const Operation& operation = code.operation;
      const bool on_left = code.a != held;
      const int other = on_left ? code.a : code.b;
      pass.chain.push_back(
          {{Link::CodeOf(operation, on_left, is_broadcast(other)),
            operation.alpha, operation.beta},
           operation.form == Operation::Form::kBinary ? read(other)
                                                      : LinkCode::kNoOperand});
      held = sources + code.out;
      stores[code.out] = pass.chain.size();
      pass.chain.push_back({{Link::kStore}});
    }
    pass.chain.back().operand = LinkCode::kResult;
    std::erase_if(pass.chain, [](const LinkCode& code) {
      return code.link.code == Link::kStore &&
             code.operand == LinkCode::kNoOperand;
    });
    // The jump to each link is only hidden behind enough arithmetic.
    if (pass.cost < std::ssize(pass.chain) ||
        !absl::c_all_of(
            pass.chain,
            [](const LinkCode& code) {
              return Link::IsSupported(code.link.code);
            }))
      pass.chain.clear();
  }

  static void MergeAxes(const Shape& shape, bool keep_last_axis, Pass& pass) {
    size_t rank = 0;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const bool kept = keep_last_axis && axis + 1 == shape.size();
      if (shape[axis] == 1 && !kept) continue;
      const bool merges =
          rank > 0 && !kept &&
          absl::c_all_of(pass.sources, [&](const Source& source) {
            return source.strides[rank - 1] ==
                   source.strides[axis] * shape[axis];
          });
      if (!merges) pass.shape.push_back(1);
      rank = pass.shape.size();
      pass.shape.back() *= shape[axis];
      for (Source& source : pass.sources)
        source.strides[rank - 1] = source.strides[axis];
    }
    const size_t missing = rank < 2 ? 2 - rank : 0;
    pass.shape.insert(pass.shape.begin(), missing, 1);
    for (Source& source : pass.sources) {
      source.strides.resize(rank);
      source.strides.insert(source.strides.begin(), missing, 0);
    }
  }

  const Formula& formula_;
  FormulaPlan& plan_;
  absl::InlinedVector<Operand, 8> operands_;
};

FormulaPlan::FormulaPlan(const Formula& formula,
                         absl::Span<const ShapeView> inputs) {
  Builder(formula, inputs, *this).Build(false);
}

std::optional<FormulaPlan> FormulaPlan::ForBlocks(
    const Formula& formula, absl::Span<const ShapeView> inputs) {
  FormulaPlan plan;
  Builder(formula, inputs, plan).Build(true);
  constexpr int64_t kLeastRows = 16;
  const Shape& shape = plan.passes_.back().shape;
  if (shape.size() > 2 && shape[shape.size() - 2] < kLeastRows)
    return std::nullopt;
  return plan;
}

void FormulaPlan::Run(const RunContext& context, const Buffers& buffers) const {
  for (const Pass& pass : passes_) RunPass(pass, context, buffers);
}

void FormulaPlan::RunEarlyPasses(const RunContext& context,
                                 const Buffers& buffers) const {
  for (size_t i = 0; i + 1 < passes_.size(); ++i)
    RunPass(passes_[i], context, buffers);
}

void FormulaPlan::RunBlock(const Buffers& buffers, IndexRange rows,
                           IndexRange columns) const {
  const Pass& pass = passes_.back();
  if (pass.shape.size() == 2) return RunMatrix(pass, buffers, 0, rows, columns);
  const int64_t height = pass.shape[pass.shape.size() - 2];
  for (int64_t top = rows.begin / height * height; top < rows.end;
       top += height) {
    RunMatrix(pass, buffers, top / height,
              {std::max<int64_t>(rows.begin - top, 0),
               std::min(rows.end - top, height)},
              columns);
  }
}

void FormulaPlan::RunPass(const Pass& pass, const RunContext& context,
                          const Buffers& buffers) {
  const int64_t columns = pass.shape.back();
  const int64_t rows = pass.shape[pass.shape.size() - 2];
  const int64_t size = NumElements(pass.shape);
  context.ParallelRanges(
      CeilDiv(size, kLineFloats), kLineFloats * pass.cost / 2,
      [&](IndexRange lines, int) {
        const int64_t end = std::min(lines.end * kLineFloats, size);
        for (int64_t at = lines.begin * kLineFloats; at < end;) {
          const int64_t column = at % columns;
          const int64_t row = at / columns % rows;
          const int64_t width = std::min(columns - column, end - at);
          const int64_t height =
              width < columns ? 1 : std::min(rows - row, (end - at) / columns);
          RunMatrix(pass, buffers, at / columns / rows, {row, row + height},
                    {column, column + width});
          at += height * width;
        }
      });
}

void FormulaPlan::RunMatrix(const Pass& pass, const Buffers& buffers,
                            int64_t matrix, IndexRange rows,
                            IndexRange columns) {
  const size_t row_axis = pass.shape.size() - 2;
  const int64_t out_stride = pass.shape.back();
  float* out =
      (pass.scratch_offset < 0 ? buffers.out
                               : buffers.scratch + pass.scratch_offset) +
      matrix * pass.shape[row_axis] * out_stride;
  absl::InlinedVector<MatrixView, 16> sources;
  for (const Source& source : pass.sources) {
    const float* data = source.input >= 0
                            ? buffers.inputs[source.input]
                            : buffers.scratch + source.scratch_offset;
    int64_t rest = matrix;
    for (size_t axis = row_axis; axis-- > 0; rest /= pass.shape[axis])
      data += rest % pass.shape[axis] * source.strides[axis];
    sources.push_back({data + rows.begin * source.strides[row_axis] +
                           columns.begin * source.strides.back(),
                       source.strides[row_axis], source.strides.back()});
  }
  out += rows.begin * out_stride + columns.begin;
  const int64_t done =
      RunChain(pass, sources, out, rows.size(), columns.size());
  if (done == columns.size()) return;
  for (MatrixView& source : sources) source.data += done * source.column_stride;
  RunCodes(pass, sources, out + done, rows.size(), columns.size() - done);
}

int64_t FormulaPlan::RunChain(const Pass& pass,
                              absl::Span<const MatrixView> sources, float* out,
                              int64_t rows, int64_t columns) {
  if (pass.chain.empty()) return 0;
  const int64_t width = ChainWidth();
  columns &= -width;
  if (columns == 0) return 0;
  alignas(64) float registers[kRegisterFloats];
  absl::InlinedVector<Link, 32> chain;
  for (const LinkCode& code : pass.chain) {
    Link& link = chain.emplace_back(code.link);
    if (code.operand == LinkCode::kNoOperand) continue;
    const MatrixView view =
        code.operand == LinkCode::kResult
            ? MatrixView{out, pass.shape.back(), 1}
        : code.operand < std::ssize(sources)
            ? sources[code.operand]
            : MatrixView{
                  registers + (code.operand - std::ssize(sources)) * width, 0,
                  0};
    link.operand = const_cast<float*>(view.data);
    link.column_mask = -view.column_stride;
    link.row_stride = view.row_stride;
  }
  RunLinks(absl::MakeSpan(chain), rows, columns);
  return columns;
}

void FormulaPlan::RunCodes(const Pass& pass,
                           absl::Span<const MatrixView> sources, float* out,
                           int64_t rows, int64_t columns) {
  const int64_t out_stride = pass.shape.back();
  alignas(64) float registers[kRegisterFloats];
  const int64_t register_floats =
      std::min(kRegisterFloats / pass.registers / kLineFloats * kLineFloats,
               kMostBlockFloats);
  const bool blocked = pass.codes.size() > 1;
  const int64_t width = blocked ? std::min(columns, register_floats) : columns;
  const int64_t height = blocked ? register_floats / width : rows;
  const int source_count = static_cast<int>(sources.size());
  for (int64_t row = 0; row < rows; row += height) {
    for (int64_t column = 0; column < columns; column += width) {
      const auto operand = [&](int i) -> MatrixView {
        if (i >= source_count)
          return {registers + (i - source_count) * register_floats, width, 1};
        const MatrixView& source = sources[i];
        return {source.data + row * source.row_stride +
                    column * source.column_stride,
                source.row_stride, source.column_stride};
      };
      for (const Code& code : pass.codes) {
        const bool last = &code == &pass.codes.back();
        OperationBlock block{
            .a = operand(code.a),
            .b = operand(code.b),
            .out = last ? out + row * out_stride + column
                        : registers + code.out * register_floats,
            .out_stride = last ? out_stride : width,
            .rows = std::min(height, rows - row),
            .columns = std::min(width, columns - column),
            .alpha = code.operation.alpha,
            .beta = code.operation.beta};
        // Short rows that follow on from each other run as one.
        const auto dense = [&](const MatrixView& view) {
          return view.row_stride == view.column_stride * block.columns;
        };
        if (dense(block.a) && dense(block.b) &&
            block.out_stride == block.columns)
          block.columns *= std::exchange(block.rows, 1);
        code.kernel(block);
      }
    }
  }
}

}  // namespace ortolan::onednn
