#include "runtime/internal/code_choice.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <string>
#include <vector>

#include "runtime/format/cpu_levels.h"
#include "runtime/internal/host_cpu.h"

namespace ingot::internal {
namespace {

using enum CpuLevel;
using format::CpuTarget;

CpuTarget X86(CpuLevel level, const std::string& further = "") {
  CpuTarget target = format::TargetOf(format::kX86, level);
  if (!further.empty()) target.features.insert(further);
  return target;
}

class CodeChoiceTest : public testing::Test {
 protected:
  void SetUp() override { unsetenv("INGOT_CPU"); }

  // The name of the target, or the error.
  std::string Choose(const CpuTarget& host, CpuLevel limit = kAvx512) const {
    const Result<CodeChoice> choice = ChooseCode(targets_, host, limit);
    if (!choice.ok()) return choice.status().message();
    return NameOf(targets_[choice->target]);
  }

  std::vector<CpuTarget> targets_ = {X86(kAvx2), X86(kAvx512), X86(kBaseline)};
};

TEST_F(CodeChoiceTest, TakesTheHighestLevelWithinAllLimits) {
  EXPECT_EQ(Choose(X86(kAvx512)), "avx512");
  EXPECT_EQ(Choose(X86(kAvx2, "avx512f")), "avx2");
  EXPECT_EQ(Choose(X86(kAvx512), kAvx2), "avx2");
  setenv("INGOT_CPU", "avx2", 1);
  EXPECT_EQ(Choose(X86(kAvx512)), "avx2");
  EXPECT_EQ(Choose(X86(kAvx512), kBaseline), "baseline");
  setenv("INGOT_CPU", "avx3", 1);
  EXPECT_EQ(Choose(X86(kAvx512)),
            "INGOT_CPU is 'avx3'; use baseline, avx2 or avx512");
}

TEST_F(CodeChoiceTest, TheVariableAllowsOnlyTheFeaturesThatItNames) {
  targets_.push_back(X86(kAvx2, "avxvnni"));
  setenv("INGOT_CPU", "avx2", 1);
  EXPECT_EQ(Choose(X86(kAvx512, "avxvnni")), "avx2");
  setenv("INGOT_CPU", "avx2+avxvnni", 1);
  EXPECT_EQ(Choose(X86(kAvx512, "avxvnni")), "avx2+avxvnni");
  EXPECT_EQ(Choose(X86(kAvx512)), "avx2");
}

TEST_F(CodeChoiceTest, AFurtherFeatureCountsOnlyWithinItsLevel) {
  targets_.push_back(X86(kAvx2, "avxvnni"));
  targets_.push_back(X86(kAvx512, "from_a_later_release"));
  EXPECT_EQ(Choose(X86(kAvx2)), "avx2");
  EXPECT_EQ(Choose(X86(kAvx2, "avxvnni")), "avx2+avxvnni");
  EXPECT_EQ(Choose(X86(kAvx512, "avxvnni")), "avx512");
}

TEST_F(CodeChoiceTest, ARefusalSaysWhatIsInTheWay) {
  const std::string none = "the program has no code for this CPU: ";
  targets_ = {{"aarch64", {"neon"}}};
  EXPECT_EQ(Choose(X86(kAvx512)),
            none + "it was built for aarch64, and this machine is x86_64");
  targets_.push_back(X86(kAvx512));
  targets_.push_back(X86(kAvx2, "avxvnni"));
  EXPECT_EQ(
      Choose(X86(kAvx2)),
      none + "its variant avx2+avxvnni needs avxvnni, which this CPU lacks");
  EXPECT_EQ(Choose(X86(kAvx2, "avxvnni"), kBaseline),
            none +
                "its variant avx2+avxvnni is above baseline, the limit that "
                "INGOT_CPU or max_cpu_level sets");
}

TEST_F(CodeChoiceTest, TakesTheMostExtensionsThatAnArmCpuHas) {
  const CpuTarget plain = {"aarch64", {"neon"}};
  const CpuTarget n1 = {"aarch64", {"neon", "dotprod"}};
  const CpuTarget v2 = {"aarch64", {"neon", "dotprod", "i8mm", "bf16"}};
  EXPECT_EQ(Choose(v2),
            "the program has no code for this CPU: it was built for x86_64, "
            "and this machine is aarch64");
  targets_ = {plain, n1, v2};
  EXPECT_EQ(Choose(plain), "baseline");
  EXPECT_EQ(Choose({"aarch64", {"neon", "dotprod", "bf16"}}),
            "baseline+dotprod");
  EXPECT_EQ(Choose(v2), "baseline+bf16+dotprod+i8mm");
  setenv("INGOT_CPU", "baseline+dotprod", 1);
  EXPECT_EQ(Choose(v2), "baseline+dotprod");
}

#ifdef __x86_64__
TEST(HostCpu, IsWhatTheCompilersLibraryFinds) {
  const CpuTarget host = HostCpu();
  const CpuLevel level = LevelOf(host)->level;
  EXPECT_EQ(level >= kAvx2, __builtin_cpu_supports("x86-64-v3") != 0);
  EXPECT_EQ(level == kAvx512, __builtin_cpu_supports("x86-64-v4") != 0);
  EXPECT_EQ(host.features.contains("avxvnni"),
            __builtin_cpu_supports("avxvnni") != 0);
  EXPECT_EQ(host.features.contains("avx512vnni"),
            __builtin_cpu_supports("avx512vnni") != 0);
}
#endif

}  // namespace
}  // namespace ingot::internal
