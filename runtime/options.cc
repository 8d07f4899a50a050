#include "runtime/options.h"

#include <charconv>
#include <string>
#include <string_view>

namespace ingot {

Status ParseDevice(StringRef device, Options* options) {
  const auto text = device.As<std::string_view>();
  if (text == "cpu" || text == "cuda") {
    options->device = text == "cpu" ? Device::kCpu : Device::kCuda;
    options->cuda_device = 0;
    return {};
  }
  constexpr std::string_view kPrefix = "cuda:";
  if (text.substr(0, kPrefix.size()) == kPrefix) {
    const char* end = text.data() + text.size();
    int index = -1;
    const auto read = std::from_chars(text.data() + kPrefix.size(), end, index);
    if (read.ptr == end && index >= 0) {
      options->device = Device::kCuda;
      options->cuda_device = index;
      return {};
    }
  }
  return {StatusCode::kInvalidArgument,
          "unknown device '" + std::string(text) +
              "'; use cpu, cuda or cuda:<number>"};
}

}  // namespace ingot
