#include "runtime/weights/replace.h"

#include "runtime/format/weight_match.h"
#include "runtime/weights/choose.h"
#include "runtime/weights/weights_file.h"

namespace ingot {
namespace {

Status Replace(const Program& program, const std::vector<std::string>& paths,
               const WeightChoice& choice, internal::Syntax syntax) {
  const format::Description& description = program.description();
  INGOT_RETURN_IF_ERROR(CheckReplaceable(description, choice.match));
  const Result<WeightsFile> files = WeightsFile::Open(paths);
  if (!files.ok()) return files.status();
  const auto values = ChooseWeights(description, *files, choice, syntax);
  const Status status = values.ok()
                            ? program.ReplaceWeights(*values, choice.match)
                            : values.status();
  return status.WithContext(files->name());
}

}  // namespace

Status ReplaceWeightsFromFiles(const Program& program,
                               const std::vector<std::string>& paths,
                               const WeightChoice& choice) {
  return Replace(program, paths, choice, internal::Syntax::kCpp);
}

Status ReplaceWeightsFromFiles(const Program& program,
                               const std::vector<std::string>& paths,
                               WeightMatch match) {
  return ReplaceWeightsFromFiles(program, paths, {"", {}, match});
}

Status internal::ReplaceWeightsForPython(const Program& program,
                                         const std::vector<std::string>& paths,
                                         const WeightChoice& choice) {
  return Replace(program, paths, choice, Syntax::kPython);
}

}  // namespace ingot
