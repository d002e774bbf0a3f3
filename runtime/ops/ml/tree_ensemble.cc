#include "runtime/ops/ml/tree_ensemble.h"

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <limits>
#include <string>
#include <string_view>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "runtime/ir/op_registry.h"
#include "runtime/ir/parse_context.h"
#include "runtime/ops/ml/attributes.h"

namespace ortolan {
namespace {

using NodeRef = TreeEnsembleOp::NodeRef;
using Test = TreeEnsembleOp::Test;

constexpr int64_t kMaxIndex = std::numeric_limits<int32_t>::max() - 1;
constexpr int64_t kMaxTargets = 1 << 24;

absl::Status CheckLengths(std::string_view prefix,
                          std::initializer_list<size_t> lengths) {
  const auto [shortest, longest] = std::minmax(lengths);
  if (shortest != longest) {
    return Invalid("the attributes ", prefix,
                   "* must have one length, but have from ", shortest, " to ",
                   longest, " values");
  }
  if (longest > kMaxIndex)
    return Unsupported("the attributes ", prefix, "* are too long");
  return absl::OkStatus();
}

absl::Status CheckIndex(std::string_view what, int64_t index, int64_t count) {
  if (index >= 0 && index < count) return absl::OkStatus();
  return Invalid(what, " ", index, " is outside [0, ", count, ")");
}

absl::Status CheckAcyclic(const std::vector<TreeEnsembleOp::Branch>& branches) {
  std::vector<int64_t> parents(branches.size());
  for (const auto& branch : branches) {
    for (NodeRef child : {branch.if_true, branch.if_false}) {
      if (child >= 0) ++parents[child];
    }
  }
  std::vector<size_t> freed;
  for (size_t i = 0; i < branches.size(); ++i) {
    if (parents[i] == 0) freed.push_back(i);
  }
  for (size_t i = 0; i < freed.size(); ++i) {
    for (NodeRef child :
         {branches[freed[i]].if_true, branches[freed[i]].if_false}) {
      if (child >= 0 && --parents[child] == 0) freed.push_back(child);
    }
  }
  if (freed.size() != branches.size())
    return Invalid("the nodes of a tree form a cycle");
  return absl::OkStatus();
}

// The checks that all versions share.
absl::StatusOr<OpPtr> Finish(TreeEnsembleOp op) {
  const int64_t targets = op.scoring.raw_columns;
  if (targets < 1 || targets > kMaxTargets)
    return Invalid("the number of targets is ", targets,
                   ", but must be from 1 to ", kMaxTargets);
  for (const auto& weight : op.weights)
    ABSL_RETURN_IF_ERROR(CheckIndex("target", weight.target, targets));
  if (!op.base_values.empty() && std::ssize(op.base_values) != targets) {
    return Invalid("there are ", op.base_values.size(), " base values for ",
                   targets, " targets");
  }
  for (const auto& branch : op.branches)
    op.features = std::max<int64_t>(op.features, branch.feature + 1);
  ABSL_RETURN_IF_ERROR(CheckAcyclic(op.branches));
  return MakeOp(std::move(op));
}

std::vector<int64_t> NanRoutes(ParseContext& context, size_t nodes) {
  std::vector<int64_t> routes = context.Ints("nodes_missing_value_tracks_true");
  if (routes.empty()) routes.resize(nodes);
  return routes;
}

// The classifier and the regressor name each node by its tree's id and its own.
class NodeNames {
 public:
  absl::Status Add(int64_t tree, int64_t node, NodeRef ref) {
    if (refs_.try_emplace({tree, node}, ref).second) return absl::OkStatus();
    return Invalid("tree ", tree, " has two nodes with id ", node);
  }
  absl::StatusOr<NodeRef> Find(int64_t tree, int64_t node) const {
    const auto found = refs_.find({tree, node});
    if (found == refs_.end())
      return Invalid("tree ", tree, " has no node with id ", node);
    return found->second;
  }

 private:
  absl::flat_hash_map<std::pair<int64_t, int64_t>, NodeRef> refs_;
};

absl::StatusOr<NodeNames> ParseNamedNodes(ParseContext& context,
                                          TreeEnsembleOp& op) {
  static constexpr std::string_view kModes[] = {"BRANCH_LEQ", "BRANCH_LT",
                                                "BRANCH_GTE", "BRANCH_GT",
                                                "BRANCH_EQ",  "BRANCH_NEQ"};
  const auto trees = context.Ints("nodes_treeids");
  const auto ids = context.Ints("nodes_nodeids");
  const auto features = context.Ints("nodes_featureids");
  const auto modes = context.Strings("nodes_modes");
  const auto thresholds = RealList(context, "nodes_values");
  const auto if_true = context.Ints("nodes_truenodeids");
  const auto if_false = context.Ints("nodes_falsenodeids");
  const auto nan_routes = NanRoutes(context, ids.size());
  ABSL_RETURN_IF_ERROR(CheckLengths(
      "nodes_",
      {trees.size(), ids.size(), features.size(), modes.size(),
       thresholds.size(), if_true.size(), if_false.size(), nan_routes.size()}));

  NodeNames names;
  std::vector<size_t> branch_positions;
  absl::flat_hash_map<int64_t, NodeRef> roots;
  for (size_t i = 0; i < ids.size(); ++i) {
    const bool leaf = modes[i] == "LEAF";
    const auto ref = static_cast<NodeRef>(leaf ? ~op.leaves.size()
                                               : branch_positions.size());
    ABSL_RETURN_IF_ERROR(names.Add(trees[i], ids[i], ref));
    // A tree's first node is its root.
    if (roots.try_emplace(trees[i], ref).second) op.roots.push_back(ref);
    if (leaf) {
      op.leaves.emplace_back();
    } else {
      branch_positions.push_back(i);
    }
  }
  for (size_t i : branch_positions) {
    const auto* mode = absl::c_find(kModes, modes[i]);
    if (mode == std::end(kModes))
      return Invalid("\"", modes[i], "\" is not a node mode");
    ABSL_RETURN_IF_ERROR(CheckIndex("feature", features[i], kMaxIndex));
    TreeEnsembleOp::Branch& branch = op.branches.emplace_back();
    branch.threshold = thresholds[i];
    branch.feature = static_cast<int32_t>(features[i]);
    branch.test = static_cast<Test>(mode - kModes);
    branch.nan_is_true = nan_routes[i] != 0;
    ABSL_ASSIGN_OR_RETURN(branch.if_true, names.Find(trees[i], if_true[i]));
    ABSL_ASSIGN_OR_RETURN(branch.if_false, names.Find(trees[i], if_false[i]));
  }
  return names;
}

// `prefix` starts the names of the attributes that describe the leaves.
absl::StatusOr<TreeEnsembleOp> ParseNamedTrees(ParseContext& context,
                                               const std::string& prefix) {
  if (context.element_type(0) != DataType::kDouble) CastInputToFloat(context);
  TreeEnsembleOp op;
  op.base_values = RealList(context, "base_values");
  op.scoring.transform = ParsePostTransform(context);
  ABSL_ASSIGN_OR_RETURN(const NodeNames names, ParseNamedNodes(context, op));

  const auto trees = context.Ints(prefix + "treeids");
  const auto ids = context.Ints(prefix + "nodeids");
  const auto targets = context.Ints(prefix + "ids");
  const auto weights = RealList(context, prefix + "weights");
  ABSL_RETURN_IF_ERROR(CheckLengths(
      prefix, {trees.size(), ids.size(), targets.size(), weights.size()}));
  std::vector<std::pair<int32_t, size_t>> by_leaf;
  for (size_t i = 0; i < ids.size(); ++i) {
    ABSL_ASSIGN_OR_RETURN(const NodeRef ref, names.Find(trees[i], ids[i]));
    // Some converters give branches weights too, which nothing reads.
    if (ref < 0) by_leaf.emplace_back(~ref, i);
  }
  absl::c_stable_sort(by_leaf);
  for (const auto& [leaf, i] : by_leaf) {
    IndexRange& range = op.leaves[leaf];
    if (range.size() == 0) range.begin = std::ssize(op.weights);
    op.weights.push_back({targets[i], weights[i]});
    range.end = std::ssize(op.weights);
  }
  return op;
}

absl::StatusOr<OpPtr> ParseRegressor(ParseContext& context) {
  ABSL_ASSIGN_OR_RETURN(TreeEnsembleOp op, ParseNamedTrees(context, "target_"));
  op.scoring.raw_columns = context.Int("n_targets", 1);
  if (context.Has("aggregate_function")) {
    op.aggregate = static_cast<TreeEnsembleOp::Aggregate>(
        context.Choice("aggregate_function", {"AVERAGE", "SUM", "MIN", "MAX"}));
  }
  return Finish(std::move(op));
}

// Converters write a binary classifier with weights for one class alone. They
// are the second class's probability if none is negative, otherwise its margin.
void UseOneScore(TreeEnsembleOp& op) {
  if (op.base_values.size() == 2)
    op.base_values = {op.base_values[op.weights[0].target]};
  bool probability = op.scoring.transform == PostTransform::kNone ||
                     op.scoring.transform == PostTransform::kProbit;
  for (auto& weight : op.weights) {
    weight.target = 0;
    probability &= weight.value >= 0;
  }
  op.scoring.raw_columns = 1;
  op.scoring.pairing =
      probability ? Scoring::Pairing::kComplement : Scoring::Pairing::kNegation;
  op.scoring.threshold = probability ? 0.5 : 0;
}

absl::StatusOr<OpPtr> ParseClassifier(ParseContext& context) {
  ABSL_ASSIGN_OR_RETURN(TreeEnsembleOp op, ParseNamedTrees(context, "class_"));
  op.scoring.labels =
      OneListOf(context, {"classlabels_int64s", "classlabels_strings"});
  op.scoring.raw_columns = op.scoring.labels.size();
  context.SetOutputType(0, op.scoring.labels.type());
  if (op.scoring.raw_columns == 2) {
    const auto only = [&](int64_t target) {
      return absl::c_all_of(op.weights, [&](const auto& weight) {
        return weight.target == target;
      });
    };
    if (!op.weights.empty() && (only(0) || only(1))) UseOneScore(op);
  }
  if (!op.base_values.empty() &&
      std::ssize(op.base_values) < op.scoring.raw_columns)
    op.base_values.resize(op.scoring.raw_columns);
  return Finish(std::move(op));
}

// A NaN ends each set.
std::vector<std::vector<double>> SplitMemberSets(
    const std::vector<double>& values) {
  std::vector<std::vector<double>> sets;
  for (auto begin = values.begin(); begin != values.end();) {
    const auto end = std::find_if(
        begin, values.end(), [](double value) { return std::isnan(value); });
    absl::c_sort(sets.emplace_back(begin, end));
    begin = end + (end != values.end());
  }
  return sets;
}

absl::StatusOr<OpPtr> ParseTreeEnsemble(ParseContext& context) {
  TreeEnsembleOp op;
  const int64_t aggregate = context.Int("aggregate_function");
  const int64_t transform = context.Int("post_transform");
  ABSL_RETURN_IF_ERROR(CheckIndex("aggregate_function", aggregate, 4));
  ABSL_RETURN_IF_ERROR(CheckIndex("post_transform", transform, 5));
  op.aggregate = static_cast<TreeEnsembleOp::Aggregate>(aggregate);
  op.scoring.transform = static_cast<PostTransform>(transform);
  op.scoring.raw_columns = context.Int("n_targets", 1);
  op.member_sets = SplitMemberSets(RealList(context, "membership_values"));

  const auto targets = context.Ints("leaf_targetids");
  const auto weights = RealList(context, "leaf_weights");
  ABSL_RETURN_IF_ERROR(CheckLengths("leaf_", {targets.size(), weights.size()}));
  for (int64_t i = 0; i < std::ssize(weights); ++i) {
    op.leaves.push_back({i, i + 1});
    op.weights.push_back({targets[i], weights[i]});
  }

  const auto features = context.Ints("nodes_featureids");
  const auto modes = RealList(context, "nodes_modes");
  const auto thresholds = RealList(context, "nodes_splits");
  const auto if_true = context.Ints("nodes_truenodeids");
  const auto if_false = context.Ints("nodes_falsenodeids");
  const auto true_is_leaf = context.Ints("nodes_trueleafs");
  const auto false_is_leaf = context.Ints("nodes_falseleafs");
  const auto nan_routes = NanRoutes(context, modes.size());
  ABSL_RETURN_IF_ERROR(CheckLengths(
      "nodes_", {features.size(), modes.size(), thresholds.size(),
                 if_true.size(), if_false.size(), true_is_leaf.size(),
                 false_is_leaf.size(), nan_routes.size()}));
  const auto resolve = [&](int64_t index,
                           bool leaf) -> absl::StatusOr<NodeRef> {
    ABSL_RETURN_IF_ERROR(
        CheckIndex(leaf ? "leaf" : "node", index,
                   leaf ? std::ssize(weights) : std::ssize(modes)));
    return static_cast<NodeRef>(leaf ? ~index : index);
  };
  int32_t sets_used = 0;
  for (size_t i = 0; i < modes.size(); ++i) {
    if (!(modes[i] >= 0 && modes[i] <= static_cast<int>(Test::kMember)))
      return Invalid(modes[i], " is not a node mode");
    ABSL_RETURN_IF_ERROR(CheckIndex("feature", features[i], kMaxIndex));
    TreeEnsembleOp::Branch& branch = op.branches.emplace_back();
    branch.threshold = thresholds[i];
    branch.feature = static_cast<int32_t>(features[i]);
    branch.test = static_cast<Test>(static_cast<int>(modes[i]));
    branch.nan_is_true = nan_routes[i] != 0;
    if (branch.test == Test::kMember) branch.member_set = sets_used++;
    ABSL_ASSIGN_OR_RETURN(branch.if_true,
                          resolve(if_true[i], true_is_leaf[i] != 0));
    ABSL_ASSIGN_OR_RETURN(branch.if_false,
                          resolve(if_false[i], false_is_leaf[i] != 0));
  }
  if (sets_used > std::ssize(op.member_sets)) {
    return Invalid(sets_used,
                   " nodes test membership, but membership_values holds ",
                   op.member_sets.size(), " sets");
  }
  for (int64_t root : context.Ints("tree_roots")) {
    ABSL_ASSIGN_OR_RETURN(op.roots.emplace_back(), resolve(root, false));
  }
  return Finish(std::move(op));
}

}  // namespace

absl::Status TreeEnsembleOp::Infer(InferContext& context) const {
  ABSL_RETURN_IF_ERROR(scoring.Infer(context));
  if (context.shape(0).back() < features) {
    return Invalid("the input has shape ", ShapeString(context.shape(0)),
                   ", but the trees read feature ", features - 1);
  }
  return absl::OkStatus();
}

void RegisterTreeEnsembleOps(OpRegistry& registry) {
  registry.Add(kMlDomain, "TreeEnsemble", ParseTreeEnsemble);
  registry.Add(kMlDomain, "TreeEnsembleClassifier", ParseClassifier);
  registry.Add(kMlDomain, "TreeEnsembleRegressor", ParseRegressor);
}

}  // namespace ortolan
