// Joins compiled code with weights.

#ifndef COMPILER_PACK_PACK_H_
#define COMPILER_PACK_PACK_H_

#include <string>
#include <string_view>

#include "compiler/pack/weight_source.h"

namespace ingot::pack {

// The section that tools read, and the runtime does not.
inline constexpr std::string_view kGraphTag = "GRPH";

struct PackRequest {
  std::string code;  // What SerializeCode returned.
  // The graph file, for the .ingot file alone. It may be empty.
  std::string graph;
  // Safetensors, with the keys weight.N and state.N.
  std::string captured_weights_path;
  UserWeights weights;
  // The .ingot file and the object file. An empty path is not written.
  std::string program_path;
  std::string object_path;
  std::string symbol;  // The object file's one global.
};

// Equal inputs give equal bytes. Throws UserError, and then leaves no output.
void Pack(const PackRequest& request);

}  // namespace ingot::pack

#endif  // COMPILER_PACK_PACK_H_
