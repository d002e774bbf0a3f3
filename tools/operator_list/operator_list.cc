// Copies docs/operators.md from standard input to standard output, with the
// tables after its marker written afresh from the registry and the schemas.

#include <iostream>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "onnx/defs/schema.h"
#include "runtime/import/schemas.h"
#include "runtime/ops/builtin_ops.h"
#include "runtime/ops/expansion.h"

namespace ortolan {
namespace {

constexpr std::string_view kMarker = "<!-- Generated";

// The versions at which each operator changed, by domain and name.
using Catalog = std::map<std::string, std::map<std::string, std::set<int>>>;

Catalog KnownOperators() {
  Catalog catalog;
  for (const onnx::OpSchema& schema :
       onnx::OpSchemaRegistry::get_all_schemas_with_history()) {
    if (NewestOpset(schema.domain()))
      catalog[schema.domain()][schema.Name()].insert(schema.since_version());
  }
  for (const auto& [key, definition] : BuiltinOps().definitions()) {
    if (key.first != kInternalDomain)
      catalog[key.first].try_emplace(key.second);
  }
  return catalog;
}

std::string Code(std::string_view text) {
  return absl::StrCat("`", absl::StrReplaceAll(text, {{"|", "\\|"}}), "`");
}

// Empty for an operator that is not supported.
std::string Notes(const std::string& domain, const std::string& name,
                  const std::set<int>& versions) {
  if (const OpDef* definition = BuiltinOps().Find(domain, name)) {
    if (definition->signature.empty()) return "built in";
    return absl::StrCat(versions.empty() ? "" : "built in; at other opsets ",
                        Code(definition->signature));
  }

  const auto signature = StandardSignature(domain, name, *versions.rbegin());
  return signature && signature->has_function_body ? "ONNX's function body"
                                                   : "";
}

void WriteTables() {
  for (const auto& [domain, operators] : KnownOperators()) {
    std::string rows;
    for (const auto& [name, versions] : operators) {
      const std::string notes = Notes(domain, name, versions);
      if (!notes.empty())
        absl::StrAppend(&rows, "| ", name, " | ", absl::StrJoin(versions, ", "),
                        " | ", notes, " |\n");
    }
    if (rows.empty()) continue;
    std::cout << "\n### " << (domain.empty() ? "ai.onnx" : domain)
              << "\n\n| Operator | Versions | Definition |\n|---|---|---|\n"
              << rows;
  }
}

}  // namespace
}  // namespace ortolan

int main() {
  for (std::string line; std::getline(std::cin, line);) {
    std::cout << line << "\n";
    if (line.starts_with(ortolan::kMarker)) {
      ortolan::WriteTables();
      return 0;
    }
  }
  std::cerr << "the page has no line that starts with " << ortolan::kMarker
            << "\n";
  return 1;
}
