// Named tensors from files, for Program::ReplaceWeights and for the build.

#ifndef INGOT_RUNTIME_WEIGHTS_WEIGHTS_FILE_H_
#define INGOT_RUNTIME_WEIGHTS_WEIGHTS_FILE_H_

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/mapping.h"
#include "runtime/status.h"
#include "runtime/view.h"
#include "runtime/weights/tensor_list.h"

namespace ingot {

// The views that it gives last as long as it does.
class WeightsFile {
 public:
  struct Shard {
    std::string path;
    bool is_checkpoint = false;
    std::vector<TensorList> lists;  // The first is the top level.
  };

  // Each file, whatever its name, is safetensors, a checkpoint from torch.save,
  // or an index.json that lists shards of either kind. They are read and
  // checked whole. With `map` they are only mapped, and nothing may write them.
  static Result<WeightsFile> Open(const std::vector<std::string>& paths,
                                  bool map = false);

  const std::vector<Shard>& shards() const { return shards_; }

  // Those at the top level of every file.
  std::vector<NamedView> tensors() const;

  // What messages call the files.
  const std::string& name() const { return name_; }

 private:
  Status Add(const std::string& path, bool may_be_index);
  Status AddShards(const std::string& path, std::string_view index);

  bool map_ = false;
  std::string name_;
  std::set<std::string> real_paths_;
  std::vector<internal::Mapping> files_;
  std::vector<Shard> shards_;
};

namespace internal {
// Reads one file that is not an index.
Status ReadTensors(std::string_view file, std::vector<TensorList>* lists);
}  // namespace internal

}  // namespace ingot

#endif  // INGOT_RUNTIME_WEIGHTS_WEIGHTS_FILE_H_
