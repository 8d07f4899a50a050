// All that is known of a program, for the text, the JSON and the page.

#ifndef COMPILER_INSPECT_SUMMARY_H_
#define COMPILER_INSPECT_SUMMARY_H_

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/inspect/analysis.h"
#include "compiler/inspect/model.h"
#include "compiler/inspect/program_file.h"

namespace ingot::inspect {

struct Summary {
  const ProgramFile& file;
  // Null if the file has no graph that this release can use.
  const Model* model = nullptr;
  const Analysis* analysis = nullptr;
  Dims dims;  // Where memory is asked about.
  int threads = 1;
};

// Those of the modules inside it included. By module.
std::vector<int64_t> ParameterCounts(const Summary& summary);

// Such as "avx2", "aarch64-baseline" and "sm_90".
std::vector<std::string> Targets(const format::Metadata& metadata);

int64_t TotalBytes(const std::vector<format::Weight>& weights);
std::string_view KindName(format::WeightKind kind);
std::string TypeOf(const format::Port& port);

// The modules in the order of the tree, each with its depth.
std::vector<std::pair<int, int>> TreeOrder(const Model& model);
std::vector<std::string> TitlesOf(const Model& model,
                                  const std::set<int>& modules);
std::vector<std::string> PlacesOf(const Model& model, const Step& step);

}  // namespace ingot::inspect

#endif  // COMPILER_INSPECT_SUMMARY_H_
