// Named tensors from files, for Program::ReplaceWeights and for the build.

#ifndef RUNTIME_WEIGHTS_WEIGHTS_FILE_H_
#define RUNTIME_WEIGHTS_WEIGHTS_FILE_H_

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/format/description.h"
#include "runtime/mapping.h"
#include "runtime/status.h"
#include "runtime/view.h"
#include "runtime/weights/tensor_list.h"

namespace ingot {

class WeightsFile {
 public:
  // Each file, whatever its name, is safetensors, a checkpoint from torch.save,
  // or an index.json that lists shards of either kind. They are mapped.
  static Result<WeightsFile> Open(const std::vector<std::string>& paths);

  // The views last as long as this object.
  const std::vector<NamedView>& tensors() const { return list_.tensors; }
  const std::vector<UnreadableTensor>& unreadable() const {
    return list_.unreadable;
  }

  // Fails if the program needs one of the unreadable tensors.
  Status CheckReadable(const format::Description& description) const;

  // What messages call the files.
  const std::string& name() const { return name_; }

 private:
  Status Add(const std::string& path, bool may_be_index);
  Status AddShards(const std::string& path, std::string_view index);

  std::string name_;
  std::set<std::string> real_paths_;
  std::vector<internal::Mapping> files_;
  TensorList list_;
};

namespace internal {
// Appends the tensors of one file that is not an index.
Status ReadTensors(std::string_view file, TensorList* list);
}  // namespace internal

}  // namespace ingot

#endif  // RUNTIME_WEIGHTS_WEIGHTS_FILE_H_
