// Trains smoother.py on noisy waves of varying length, and saves its weights.
//
//   bazel run //examples/train -- /tmp/smoother.safetensors

#include <cmath>
#include <cstdio>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "examples/train/smoother.h"
#include "runtime/weights/save.h"

namespace {

constexpr int64_t kBatch = 16;

void Check(const ingot::Status& status) {
  if (!status.ok()) throw ingot::Error(status);
}

struct Waves {
  explicit Waves(std::mt19937& random)
      : length(std::uniform_int_distribution<int64_t>(20, 120)(random)) {
    std::normal_distribution<float> normal;
    std::vector<float> phases(kBatch);
    for (float& phase : phases) phase = 3 * normal(random);
    for (int64_t t = 0; t < length; ++t) {
      for (const float phase : phases) {
        clean.push_back(std::sin(0.2F * static_cast<float>(t) + phase));
        noisy.push_back(clean.back() + 0.5F * normal(random));
      }
    }
  }

  int64_t length;
  std::vector<float> clean;
  std::vector<float> noisy;
};

// Gradient descent with momentum.
class Optimizer {
 public:
  explicit Optimizer(const ingot::Program& program) : program_(program) {}

  void Step(const std::string& name, const ingot::Tensor<float>& gradient) {
    ingot::AnyTensor weight = program_.ReadWeight(name).value();
    auto* values = reinterpret_cast<float*>(weight.bytes());
    std::vector<float>& velocity = velocities_[name];
    velocity.resize(gradient.size());
    for (size_t i = 0; i < gradient.size(); ++i) {
      velocity[i] = 0.9F * velocity[i] + gradient[i];
      values[i] -= 0.02F * velocity[i];
    }
    Check(program_.ReplaceWeights({{name, weight.view()}},
                                  ingot::WeightMatch::kSome));
  }

 private:
  const ingot::Program& program_;
  std::map<std::string, std::vector<float>> velocities_;
};

}  // namespace

int main(int count, char** arguments) try {
  if (count != 2) {
    std::fprintf(stderr, "usage: train OUTPUT.safetensors\n");
    return 2;
  }
  auto model = ingot::models::Smoother::Load().value();
  Optimizer optimizer(model.instance().program());
  std::mt19937 random;  // NOLINT(bugprone-random-generator-seed): repeatable.
  const float one = 1;
  for (int step = 0; step <= 1000; ++step) {
    const Waves waves(random);
    const ingot::View<const float> x(waves.noisy, {waves.length, kBatch, 1});
    const ingot::View<const float> y(waves.clean, {waves.length, kBatch, 1});
    const auto loss = model.forward_saving(x, y).value();
    model.forward_backward_weights(x, y, {&one, {}}, loss.saved)
        .value()
        .ForEachWeight([&](const char* name, const auto& gradient) {
          optimizer.Step(name, gradient);
        });
    if (step % 200 == 0) std::printf("%4d  %.4f\n", step, loss.output_0[0]);
  }
  Check(ingot::SaveWeights(model.instance(), arguments[1]));
} catch (const ingot::Error& error) {
  std::fprintf(stderr, "train: %s\n", error.what());
  return 1;
}
