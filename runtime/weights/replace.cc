#include "runtime/weights/replace.h"

#include "runtime/weights/weights_file.h"

namespace ingot {

Status ReplaceWeightsFromFiles(const Program& program,
                               const std::vector<std::string>& paths,
                               WeightMatch match) {
  const Result<WeightsFile> file = WeightsFile::Open(paths);
  if (!file.ok()) return file.status();
  Status status = file->CheckReadable(program.description());
  if (status.ok()) status = program.ReplaceWeights(file->tensors(), match);
  return status.WithContext(file->name());
}

}  // namespace ingot
