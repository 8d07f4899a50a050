#include "runtime/weights/save.h"

#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <utility>
#include <vector>

#include "runtime/format/description.h"
#include "runtime/weights/safetensors.h"

namespace ingot {
namespace {

Status Write(const std::string& path, std::vector<NamedView> tensors) {
  static std::atomic<int> drafts{0};
  const std::string draft = path + ".part" + std::to_string(getpid()) + "-" +
                            std::to_string(drafts++);
  std::FILE* file = std::fopen(draft.c_str(), "wbe");
  bool ok = file != nullptr;
  internal::WriteSafetensors(std::move(tensors), [&](std::string_view bytes) {
    ok = ok && (bytes.empty() ||
                std::fwrite(bytes.data(), bytes.size(), 1, file) == 1);
  });
  ok = ok && std::fflush(file) == 0 && fsync(fileno(file)) == 0 &&
       std::rename(draft.c_str(), path.c_str()) == 0;
  const int error = errno;
  if (file != nullptr) static_cast<void>(std::fclose(file));
  if (ok) return {};
  unlink(draft.c_str());
  return {StatusCode::kIo,
          "cannot write " + path + ": " + std::strerror(error)};
}

}  // namespace

Status SaveWeights(Instance& instance, const std::string& path) {
  const format::Description& description = instance.program().description();
  std::vector<AnyTensor> copies;
  std::vector<NamedView> tensors;
  for (const auto* group : {&description.weights, &description.states}) {
    for (const format::Weight& weight : *group) {
      if (weight.kind == format::WeightKind::kConstant) continue;
      for (const std::string& name : weight.names) {
        if (group == &description.states) {
          const Result<AnyView> state = instance.State(name);
          if (!state.ok()) return state.status();
          tensors.push_back({name, *state});
          continue;
        }
        Result<AnyTensor> copy = instance.program().ReadWeight(name);
        if (!copy.ok()) return copy.status();
        tensors.push_back({name, copies.emplace_back(std::move(*copy)).view()});
      }
    }
  }
  return Write(path, std::move(tensors));
}

}  // namespace ingot
