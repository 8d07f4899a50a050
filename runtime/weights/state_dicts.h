// The state dicts that weights files hold.

#ifndef INGOT_RUNTIME_WEIGHTS_STATE_DICTS_H_
#define INGOT_RUNTIME_WEIGHTS_STATE_DICTS_H_

#include <string>
#include <vector>

#include "runtime/weights/naming.h"
#include "runtime/weights/weights_file.h"

namespace ingot::internal {

// The key of a file's top level.
inline constexpr char kTopKey[] = ".";

// It points into the files that it is from.
struct StateDict {
  std::string key;
  Members members;
  std::string repeated;  // A name that two of the files have, if there is one.
  std::string reader;    // Python that loads it, if it is in one file.
};

// One for each key. A file that lacks the key adds its largest dict.
std::vector<StateDict> StateDictsOf(const WeightsFile& files);

// The members whose names start with `key` and a dot, as a dict of their own.
StateDict PartOf(const StateDict& dict, const std::string& key);

// The key of the dict `name` inside the one of the key `outer`.
std::string JoinKeys(const std::string& outer, const std::string& name);

}  // namespace ingot::internal

#endif  // INGOT_RUNTIME_WEIGHTS_STATE_DICTS_H_
