#include "compiler/translate.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "compiler/base/text.h"
#include "compiler/ir/parser.h"

namespace ingot {
namespace {

// `text` ends with a function of one f32[s0, 32].
Translation TranslateLast(const std::string& text) {
  graph::Graph graph{.module = ir::ParseModule(text)};
  graph.weights.resize(graph.module.weights.size());
  for (ir::Function& function : graph.module.functions)
    function.is_entry = false;
  graph.module.functions.back().is_entry = true;
  const int last = static_cast<int>(graph.module.functions.size()) - 1;
  graph.entries = {
      {"forward", {{.function = last, .dims = {"B"}, .inputs = {{"x"}}}}}};
  return Translate(std::move(graph), ParseTargets({}, {}));
}

std::vector<std::string> KernelsOfRecurrentLayers(int layers) {
  std::string text;
  for (int i = 0; i < layers; ++i) text += "weight f32[32, 32]\n";
  text += R"(func<s0 in 1..64>(%0: f32[s0, 32], %1: f32[32, 32]) {
    %2 = loop<100>(%0) : f32[s0, 32] { body<s1>(%3: f32[s0, 32])
      %4 = matmul(%3, %1) : f32[s0, 32]
      %5 = tanh(%4) : f32[s0, 32]
      return(%5) }
    return(%2) }
  func<s0 in 1..64>(%0: f32[s0, 32]) {)";
  for (int i = 0; i < layers; ++i) {
    text +=
        Cat("%", 2 * i + 1, " = weight<", i, ">() : f32[32, 32]\n%", 2 * i + 2,
            " = call<0, s0>(%", 2 * i, ", %", 2 * i + 1, ") : f32[s0, 32]\n");
  }
  std::vector<std::string> sources;
  for (const auto& kernel :
       TranslateLast(Cat(text, "return(%", 2 * layers, ") }")).cpu_kernels) {
    sources.push_back(kernel.name + "\n" + kernel.source);
  }
  return sources;
}

TEST(TranslateTest, RepeatedLayersShareOneFusedLoop) {
  const std::vector<std::string> kernels = KernelsOfRecurrentLayers(1);
  ASSERT_EQ(kernels.size(), 2);
  EXPECT_TRUE(kernels[0].starts_with("multiply\n"));
  EXPECT_TRUE(kernels[1].starts_with("loop\n"));
  EXPECT_EQ(KernelsOfRecurrentLayers(32), kernels);
}

TEST(TranslateTest, ABranchUpdatesInPlaceUnlessTheOldValueIsStillRead) {
  const auto copies = [](const std::string& second) {
    const Translation translation =
        TranslateLast(R"ir(func<s0 in 1..64>(%0: f32[s0, 32]) {
      %1 = scan<0>(%0) "add" : f32[s0, 32]
      %2 = if<lt(s0, 9)>() : f32[s0, 32] { body()
        %3 = fill() "1" : f32[1, 32]
        %4 = update<0, 0, 1>(%1, %3) : f32[s0, 32]
        return(%4) } { body() return(%1) }
      return(%2)ir" + second +
                      ") }");
    return std::ranges::count(
        translation.description.entries[0].variants[0].cpu.instructions,
        format::Opcode::kCopy, &format::Instruction::opcode);
  };
  EXPECT_EQ(copies(""), 0);
  EXPECT_GT(copies(", %1"), 0);
}

TEST(TranslateTest, AChainOfAHundredThousandNodesFitsTheStack) {
  constexpr int kNodes = 100'000;
  std::string text = "func<s0 in 1..64>(%0: f32[s0, 32]) {\n";
  for (int i = 0; i < kNodes; ++i) {
    text += Cat("%", i + 1, " = ", i % 2 == 0 ? "tanh(%" : "add(%0, %", i,
                ") : f32[s0, 32]\n");
  }
  const Translation translation =
      TranslateLast(Cat(text, "return(%", kNodes, ") }"));
  EXPECT_GT(
      translation.description.entries[0].variants[0].cpu.instructions.size(),
      1000);
  EXPECT_LT(translation.cpu_kernels.size(), 5);
}

}  // namespace
}  // namespace ingot
