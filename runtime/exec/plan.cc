#include "runtime/exec/plan.h"

#include <algorithm>
#include <cstring>

#include "absl/algorithm/container.h"
#include "absl/base/config.h"
#include "absl/base/prefetch.h"
#include "absl/container/flat_hash_map.h"
#include "runtime/base/memory.h"
#include "runtime/exec/memory_planner.h"
#include "runtime/exec/row_chain.h"

namespace ortolan {
namespace {

// A sanitizer sees an overrun only if each tensor is a block of its own.
#ifdef ABSL_HAVE_ADDRESS_SANITIZER
constexpr bool kUseArena = false;
#else
constexpr bool kUseArena = true;
#endif

// Results up to this size are computed once per plan if they can be.
constexpr int64_t kMaxFoldedElements = 1024;

// Whether a step would be prepared alike for both.
bool Alike(const Value& a, const Value& b, bool known) {
  const Tensor& x = a.tensor();
  const Tensor& y = b.tensor();
  if (a.kind() != b.kind() || x.shape() != y.shape()) return false;
  return !known || (a.is_tensor() && x.type() != DataType::kString &&
                    (x.size() == 0 ||
                     std::memcmp(x.data(), y.data(), x.byte_size()) == 0));
}

class Planner {
 public:
  Planner(const Program& program, const Segment& segment,
          absl::Span<Value> slots, Plan before = {})
      : program_(program),
        segment_(segment),
        slots_(slots),
        before_(std::move(before)) {
    for (const auto& [tensor, offset] : before_.arena_offsets)
      tensor->Rebind(nullptr);
    // They stay where they are, since the steps that are kept may point to
    // them.
    plan_->locals = std::move(before_.locals);
    plan_->positions = std::move(before_.positions);
  }

  absl::StatusOr<std::unique_ptr<Plan>> Run() && {
    size_t count = segment_.entries.size();
    for (int i = segment_.begin; i < segment_.end; ++i)
      count += program_.instructions[i].node.outputs.size();
    plan_->locals.reserve(count);
    locals_.reserve(count);
    plan_->positions.reserve(count);
    plan_->actions.reserve(segment_.end - segment_.begin);

    for (const Segment::Entry& entry : segment_.entries)
      ABSL_RETURN_IF_ERROR(Enter(entry));
    for (int i = segment_.begin; i < segment_.end; ++i) {
      // The last run has usually pushed the program out of the cache.
      constexpr int kAhead = 8;
      const Node& later =
          program_.instructions[std::min(i + kAhead, segment_.end - 1)].node;
      absl::PrefetchToLocalCache(later.inputs.data());
      absl::PrefetchToLocalCache(later.outputs.data());
      absl::PrefetchToLocalCache(later.op.get());
      const Instruction& instruction = program_.instructions[i];
      const absl::Status status =
          CatchExceptions([&] { return Prepare(instruction); });
      if (!status.ok()) return WithContext(instruction.node.Label(), status);
    }
    FormChains();
    ABSL_RETURN_IF_ERROR(PlaceInArena());
    ConnectSlots();
    ConnectChains();
    PlaceReleases();
    plan_->actions.shrink_to_fit();
    plan_->known.reserve(count);
    for (const Local& local : locals_) {
      plan_->known.push_back(local.home == Home::kKnown);
      plan_->changed_locals += local.changed;
    }
    constexpr size_t kBytesPerAction = 2 * sizeof(Plan::Action);
    plan_->retained_bytes += sizeof(Plan) + count * sizeof(Value) +
                             plan_->actions.size() * kBytesPerAction;
    return std::move(plan_);
  }

 private:
  enum class Home : uint8_t { kKnown, kArena, kSlot, kChain };

  // Parallel to Plan::locals.
  struct Local {
    ValueId id;
    Home home;
    // The local whose memory this one views, or itself.
    int root;
    // Over all the views of a root.
    int last_use;
    int output_index;
    // The last turn in which a chain reads it.
    int chained_use = -1;
    // From the plan that this one is made of.
    bool changed = true;
  };

  // Its actions are those from `first` to `last` that have steps.
  struct Chain {
    std::shared_ptr<RowChain> rows;
    size_t first;
    size_t last;
  };

  bool remaking() const { return !before_.known.empty(); }

  // The value is that of the plan before, or else empty.
  Value& AddLocal(ValueId id, Home home) {
    const int position = static_cast<int>(locals_.size());
    locals_.push_back({id, home, position, program_.values[id].last_use,
                       program_.values[id].output_index});
    if (remaking()) return plan_->locals[position];
    plan_->positions[id] = position;
    return plan_->locals.emplace_back();
  }

  // Leaves `value` alone if the plan before had its like.
  void Update(Value& value, Value fresh, bool known) {
    Local& local = *Find(&value);
    local.changed = !remaking() ||
                    before_.known[&local - locals_.data()] != known ||
                    !Alike(value, fresh, known);
    if (local.changed) value = std::move(fresh);
  }

  // Has no `run` if the plan before has none to give.
  Step TakeStepBefore(const Instruction& instruction) {
    for (size_t& i = next_action_before_;
         i < before_.actions.size() &&
         before_.actions[i].instruction <= &instruction;
         ++i) {
      Plan::Action& action = before_.actions[i];
      if (action.instruction == &instruction && action.chained_types.empty())
        return std::move(action.step);
    }
    return {};
  }

  // Null for constants and omitted operands.
  Local* Find(const Value* value) {
    const bool mine =
        std::less_equal<const Value*>()(plan_->locals.data(), value) &&
        std::less<const Value*>()(value, plan_->locals.data() + locals_.size());
    return mine ? &locals_[value - plan_->locals.data()] : nullptr;
  }
  Home HomeOf(const Local& local) const { return locals_[local.root].home; }

  absl::Status Enter(const Segment::Entry& entry) {
    const Value& value = slots_[entry.value];
    if (entry.by_value) {
      ABSL_ASSIGN_OR_RETURN(Value copy, value.Clone());
      plan_->retained_bytes += 2 * copy.tensor().byte_size();
      Update(AddLocal(entry.value, Home::kKnown), std::move(copy), true);
    } else {
      const Tensor& tensor = value.tensor();
      Update(AddLocal(entry.value, Home::kSlot),
             value.is_tensor() ? Tensor(tensor.type(), tensor.shape(), nullptr)
                               : Value(),
             false);
    }
    return absl::OkStatus();
  }

  // Gives the outputs their shapes and, if it returns true, their elements.
  absl::StatusOr<bool> Resolve(const Plan::Action& action) {
    const Instruction& instruction = *action.instruction;
    const Node& node = instruction.node;
    absl::InlinedVector<Value, 1> fresh(node.outputs.size());
    absl::InlinedVector<Value*, 1> outputs(node.outputs.size());
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (node.outputs[i] == kNoValue) continue;
      fresh[i] = UnshapedOutput(program_.values[node.outputs[i]].type);
      outputs[i] = &fresh[i];
    }
    InferContext context(absl::MakeSpan(action.inputs)
                             .first(node.inputs.size() - node.num_captures),
                         outputs);
    ABSL_RETURN_IF_ERROR(node.op->Infer(context));
    const bool folds =
        instruction.decides_shapes || WorthFolding(action, outputs);
    if (folds)
      ABSL_RETURN_IF_ERROR(Evaluate(instruction.traits,
                                    instruction.chosen.kernel, action.inputs,
                                    outputs, program_.threads));
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i] != nullptr)
        Update(*action.outputs[i], std::move(fresh[i]), folds);
    }
    return folds;
  }

  absl::Status Prepare(const Instruction& instruction) {
    const Node& node = instruction.node;
    const OpTraits& traits = instruction.traits;
    Plan::Action action{.instruction = &instruction};
    bool unchanged = remaking();
    for (ValueId id : node.inputs) {
      if (id == kNoValue || !program_.values[id].constant.is_none()) {
        action.inputs.push_back(id == kNoValue ? nullptr
                                               : &program_.values[id].constant);
        continue;
      }
      const int position = plan_->positions.at(id);
      action.inputs.push_back(&plan_->locals[position]);
      unchanged &= !locals_[position].changed;
    }
    bool folded = false;
    for (ValueId id : node.outputs) {
      if (id == kNoValue) {
        action.outputs.push_back(nullptr);
        continue;
      }
      const bool fits_arena =
          kUseArena && !traits.late_outputs &&
          program_.values[id].type.element != DataType::kString;
      action.outputs.push_back(
          &AddLocal(id, fits_arena ? Home::kArena : Home::kSlot));
      locals_.back().changed = false;
      folded = unchanged && before_.known[locals_.size() - 1];
    }
    if (!unchanged) {
      ABSL_ASSIGN_OR_RETURN(folded, Resolve(action));
    }
    if (folded) {
      KeepFolded(action);
      return absl::OkStatus();
    }
    for (const Value* input : action.inputs) {
      if (!traits.keeps_inputs || Find(input) == nullptr) continue;
      Home& home = locals_[Find(input)->root].home;
      if (home == Home::kArena) home = Home::kSlot;
    }
    if (traits.view) {
      Local& view = *Find(action.outputs[0]);
      Local& root = locals_[view.root = Find(action.inputs[0])->root];
      root.last_use = std::max(root.last_use, view.last_use);
      if (root.output_index < 0) root.output_index = view.output_index;
    } else if (traits.late_outputs || !AllEmpty(action.outputs)) {
      // A kernel may build tables as long as its output's axes.
      for (const Value* output : action.outputs) {
        if (output != nullptr)
          ABSL_RETURN_IF_ERROR(CheckFitsInMemory(output->tensor().byte_size()));
      }
      if (unchanged) action.step = TakeStepBefore(instruction);
      if (!action.step.run) {
        const Operands operands(
            absl::MakeSpan(action.inputs)
                .first(node.inputs.size() - node.num_captures),
            action.outputs);
        ABSL_ASSIGN_OR_RETURN(action.step,
                              instruction.chosen.kernel.prepare(
                                  PrepareContext(operands, program_.threads)));
      }
      largest_.scratch_bytes =
          std::max(largest_.scratch_bytes, action.step.scratch_bytes);
      largest_.thread_scratch_bytes = std::max(
          largest_.thread_scratch_bytes, action.step.thread_scratch_bytes);
      plan_->retained_bytes += action.step.retained_bytes;
    }
    plan_->actions.push_back(std::move(action));
    return absl::OkStatus();
  }

  int IndexOf(const Plan::Action& action) const {
    return static_cast<int>(action.instruction - program_.instructions.data());
  }

  std::optional<RowStep> RowStepOf(const Plan::Action& action) const {
    const auto& prepare = action.instruction->chosen.kernel.prepare_rows;
    const auto large = [this](const Value* value) {
      return value != nullptr &&
             OutgrowsCache(value->tensor().byte_size(), program_.threads);
    };
    if (!prepare || action.outputs.size() != 1 ||
        action.outputs[0]->tensor().rank() == 0 ||
        !(large(action.outputs[0]) || large(action.inputs[0])))
      return std::nullopt;
    return prepare(PrepareContext(Operands(action.inputs, action.outputs),
                                  program_.threads));
  }

  // Finds the runs of steps that can work by rows, and the chains within them.
  void FormChains() {
    std::vector<RowLink> links;
    std::vector<size_t> members;
    for (size_t i = 0; i <= plan_->actions.size(); ++i) {
      const Plan::Action* action =
          i < plan_->actions.size() ? &plan_->actions[i] : nullptr;
      if (action != nullptr && !action->step.run) continue;
      if (std::optional<RowStep> step =
              action != nullptr ? RowStepOf(*action) : std::nullopt) {
        links.push_back({*std::move(step), action->outputs[0]->tensor(),
                         action->step.flops});
        members.push_back(i);
        continue;
      }
      if (links.size() > 1) FormChainsIn(links, members);
      links.clear();
      members.clear();
    }
  }

  void FormChainsIn(std::vector<RowLink>& links,
                    absl::Span<const size_t> members) {
    const auto action_of = [&](size_t link) -> const Plan::Action& {
      return plan_->actions[members[link]];
    };
    // By the local that each makes.
    absl::flat_hash_map<int, int> makers;
    for (int i = 0; i < std::ssize(links); ++i) {
      const Plan::Action& action = action_of(i);
      for (int input = 0; input < std::ssize(action.inputs); ++input) {
        const Local* local = Find(action.inputs[input]);
        const auto maker = local ? makers.find(local->root) : makers.end();
        if (maker == makers.end()) continue;
        RowLink& source = links[maker->second];
        links[i].sources.push_back({input, i - maker->second});
        const Tensor& seen = action.inputs[input]->tensor();
        if (!InMask(links[i].step.row_inputs, input) || seen.rank() == 0 ||
            seen.dim(-1) != source.output.dim(-1))
          makers.erase(maker);
      }
      const Local& made = *Find(action.outputs[0]);
      makers[made.root] = i;
      links[i].reach = std::ssize(links);
    }
    for (const auto [root, link] : makers) {
      const auto reader = std::ranges::lower_bound(
          members, locals_[root].last_use, {},
          [&](size_t i) { return IndexOf(plan_->actions[i]); });
      links[link].reach = std::max<int64_t>(reader - members.begin() - link, 1);
    }

    for (RowChain::Choice& choice : RowChain::Choose(links, program_.threads)) {
      const auto [begin, end] = choice.links;
      const Chain& chain =
          chains_.emplace_back(std::make_shared<RowChain>(
                                   links, std::move(choice), program_.threads),
                               members[begin], members[end - 1]);
      largest_.thread_scratch_bytes = std::max(
          largest_.thread_scratch_bytes, chain.rows->thread_scratch_bytes());
      plan_->retained_bytes += chain.rows->retained_bytes();
      // It all runs in the last one's turn.
      const int turn = IndexOf(action_of(end - 1));
      for (int64_t i = begin; i + 1 < end; ++i) {
        Find(action_of(i).outputs[0])->home = Home::kChain;
        for (const Value* input : action_of(i).inputs) {
          Local* local = Find(input);
          if (local == nullptr) continue;
          local->chained_use = std::max(local->chained_use, turn);
          Local& root = locals_[local->root];
          root.chained_use = std::max(root.chained_use, turn);
        }
      }
    }
  }

  void ConnectChains() {
    for (const auto& [rows, first, last] : chains_) {
      std::string types;
      double flops = 0;
      for (size_t i = first; i <= last; ++i) {
        Plan::Action& action = plan_->actions[i];
        if (!action.step.run) continue;
        rows->Connect(action.inputs, action.outputs[0]);
        absl::StrAppend(&types, i == first ? "" : ",",
                        action.instruction->node.op_type);
        flops += std::exchange(action.step, Step()).flops;
      }
      plan_->actions[last].chained_types = std::move(types);
      plan_->actions[last].step = {.run =
                                       [rows](RunContext& context) {
                                         rows->Run(context);
                                         return absl::OkStatus();
                                       },
                                   .flops = flops};
    }
  }

  bool WorthFolding(const Plan::Action& action,
                    absl::Span<Value* const> outputs) {
    const OpTraits& traits = action.instruction->traits;
    const auto known = [this](const Value* value) {
      return Find(value) == nullptr || Find(value)->home == Home::kKnown;
    };
    const auto small = [](const Value* value) {
      return value == nullptr || value->tensor().size() <= kMaxFoldedElements;
    };
    if (traits.view) return known(action.inputs[0]);
    if (!traits.pure || traits.late_outputs ||
        !action.instruction->subprograms.empty())
      return false;
    return traits.reads_only_shapes || (absl::c_all_of(action.inputs, known) &&
                                        absl::c_all_of(outputs, small));
  }

  void KeepFolded(const Plan::Action& action) {
    const Instruction& instruction = *action.instruction;
    for (Value* output : action.outputs) {
      if (output == nullptr) continue;
      Local& local = *Find(output);
      local.home = Home::kKnown;
      constexpr size_t kAllocationOverhead = 160;
      if (!instruction.traits.view)
        plan_->retained_bytes +=
            output->tensor().byte_size() + kAllocationOverhead;
      if (local.last_use >= segment_.end)
        plan_->exports.emplace_back(&slots_[local.id], output);
    }
  }

  absl::Status PlaceInArena() {
    plan_->scratch = ScratchLayout(largest_, program_.threads);
    plan_->arena_bytes = plan_->scratch.total_bytes;
    std::vector<BufferLifetime> buffers;
    std::vector<size_t> buffer_of(locals_.size());
    for (size_t i = 0; i < locals_.size(); ++i) {
      Local& local = locals_[i];
      if (local.root != static_cast<int>(i) || local.home != Home::kArena)
        continue;
      if (local.last_use >= segment_.end) {
        local.home = Home::kSlot;
        continue;
      }
      buffer_of[i] = buffers.size();
      buffers.push_back({plan_->locals[i].tensor().byte_size(),
                         program_.values[local.id].producer,
                         std::max(local.last_use, local.chained_use)});
    }
    ABSL_ASSIGN_OR_RETURN(const ArenaLayout layout,
                          PlanArena(buffers, program_.threads > 1));
    for (size_t i = 0; i < locals_.size(); ++i) {
      if (HomeOf(locals_[i]) != Home::kArena) continue;
      plan_->arena_offsets.emplace_back(
          &plan_->locals[i].tensor(),
          plan_->arena_bytes + layout.offsets[buffer_of[locals_[i].root]]);
    }
    plan_->arena_bytes += layout.bytes;
    return absl::OkStatus();
  }

  // Points the actions at the slots of the values that live there.
  void ConnectSlots() {
    std::vector<Plan::Action>& actions = plan_->actions;
    for (Plan::Action& action : actions) {
      for (const Value*& input : action.inputs) {
        if (const Local* local = Find(input);
            local != nullptr && HomeOf(*local) == Home::kSlot)
          input = &slots_[local->id];
      }
      for (Value*& output : action.outputs) {
        const Local* local = Find(output);
        if (local == nullptr || HomeOf(*local) != Home::kSlot) continue;
        action.fills.push_back(
            {&slots_[local->id], output, local->output_index});
        output = &slots_[local->id];
      }
    }
  }

  // Drops the actions that do nothing, and gives the others the slots to free.
  void PlaceReleases() {
    std::vector<Plan::Action>& actions = plan_->actions;
    std::erase_if(actions, [](const Plan::Action& action) {
      return !action.step.run && action.fills.empty();
    });

    for (const Local& local : locals_) {
      const ProgramValue& value = program_.values[local.id];
      const bool in_slot =
          HomeOf(local) == Home::kSlot || value.producer < segment_.begin;
      if (!in_slot || value.last_use >= segment_.end) continue;
      const int last_use = std::max(value.last_use, local.chained_use);
      const auto after =
          std::ranges::upper_bound(actions, &program_.instructions[last_use],
                                   {}, &Plan::Action::instruction);
      if (after == actions.begin()) {
        plan_->releases.push_back(&slots_[local.id]);
      } else {
        std::prev(after)->releases.push_back(&slots_[local.id]);
      }
    }
  }

  const Program& program_;
  const Segment& segment_;
  const absl::Span<Value> slots_;
  std::unique_ptr<Plan> plan_ = std::make_unique<Plan>();
  std::vector<Local> locals_;
  std::vector<Chain> chains_;
  // Asks for as much scratch memory of each kind as any step does.
  Step largest_;
  // Empty, unless the plan is made of this one.
  Plan before_;
  size_t next_action_before_ = 0;
};

}  // namespace

void Plan::Bind(std::byte* arena) {
  if (std::exchange(bound_arena, arena) == arena) return;
  for (const auto& [tensor, offset] : arena_offsets)
    tensor->Rebind(arena + offset);
}

absl::StatusOr<std::unique_ptr<Plan>> MakePlan(const Program& program,
                                               const Segment& segment,
                                               absl::Span<Value> slots,
                                               const Plan* before) {
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Plan> plan,
                        Planner(program, segment, slots).Run());
  for (size_t i = 0; before != nullptr && i < plan->locals.size(); ++i) {
    plan->changed_locals -=
        plan->known[i] == before->known[i] &&
        Alike(plan->locals[i], before->locals[i], plan->known[i]);
  }
  return plan;
}

absl::StatusOr<std::unique_ptr<Plan>> RemakePlan(const Program& program,
                                                 const Segment& segment,
                                                 absl::Span<Value> slots,
                                                 Plan before) {
  return Planner(program, segment, slots, std::move(before)).Run();
}

}  // namespace ortolan
