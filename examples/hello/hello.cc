// Prints three class probabilities. With --cuda, the model runs on the GPU.

#include <cstdio>
#include <string>
#include <vector>

#include "examples/hello/classifier.h"

int main(int argc, char** argv) try {
  ingot::Options options;
  if (argc > 1 && std::string(argv[1]) == "--cuda") {
    options.device = ingot::Device::kCuda;
  }
  auto model = ingot::models::Classifier::Load(options).value();
  const std::vector<float> x = {1, 2, 3, 4, 5};
  const ingot::Tensor<float> y = model.forward({x, {1, 5}}).value();
  for (const float probability : y) std::printf("%.6f\n", probability);
} catch (const ingot::Error& error) {
  std::fprintf(stderr, "hello: %s\n", error.what());
  return 1;
}
