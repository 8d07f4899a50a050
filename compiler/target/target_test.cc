#include "compiler/target/target.h"

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "compiler/base/error.h"
#include "compiler/base/text.h"
#include "compiler/target/target_set.h"

namespace ingot {
namespace {

std::string Refusal(std::string_view text) try {
  return "accepted " + Target::Parse(text).ToString();
} catch (const UserError& error) {
  return error.what();
}

std::string Names(const std::vector<Target>& targets) {
  std::vector<std::string> names;
  names.reserve(targets.size());
  for (const Target& target : targets) names.push_back(target.Name());
  return Join(names, " ");
}

TEST(TargetTest, PrintsAsItParses) {
  for (const char* text :
       {"x86_64-baseline", "x86_64-avx2+avxvnni",
        "x86_64-avx512+avx512vnni+avxvnni", "sm_90", "compute_80"}) {
    EXPECT_EQ(Target::Parse(text).ToString(), text);
  }
  EXPECT_EQ(Target::Parse("x86_64-avx512+avxvnni+avx512vnni"),
            Target::Parse("x86_64-avx512+avx512vnni+avxvnni"));
}

TEST(TargetTest, ARefusalNamesThePartThatIsWrong) {
  EXPECT_EQ(Refusal("x86_64-neon"),
            "`neon` is not a CPU variant; use one of baseline, avx2, avx512");
  EXPECT_TRUE(Refusal("x86_64-avx2+").starts_with("`avx2+` is not a CPU var"));
  EXPECT_EQ(Refusal("x86_64-avx2+avx512vnni"),
            "`avx512vnni` is not a feature that can be added to avx2");
  EXPECT_EQ(Refusal("sparc-baseline"), "`sparc` is not a CPU architecture");
  EXPECT_TRUE(Refusal("sm_70").starts_with("`sm_70` is not a CUDA arch"));
  EXPECT_THROW(Target(format::CpuTarget{"sparc"}), UserError);
  EXPECT_THROW(ParseTargets({}, {"x86_64-avx2"}), UserError);
}

TEST(TargetTest, KnowsItsFeaturesAndRegisters) {
  const Target avx2 = Target::Parse("x86_64-avx2+avxvnni");
  EXPECT_TRUE(avx2.cpu().features.contains("sse4.2"));
  EXPECT_FALSE(avx2.cpu().features.contains("avx512f"));
  EXPECT_EQ(avx2.VectorBytes(), 32);
  EXPECT_EQ(avx2.Registers(), 16);
  EXPECT_EQ(Target::Parse("x86_64-avx512").VectorBytes(), 64);
  EXPECT_EQ(Target::Parse("x86_64-avx512").Registers(), 32);
}

TEST(TargetSetTest, IsTheSameHoweverItIsAskedFor) {
  EXPECT_EQ(Names(ParseTargets({}, {}).cpu), "baseline avx2 avx512");
  EXPECT_EQ(Names(ParseTargets({}, {}).cuda), "");
  const TargetSet set = ParseTargets({"avx512", "baseline", "avx512"},
                                     {"sm_100", "compute_120", "sm_80"});
  EXPECT_EQ(Names(set.cpu), "baseline avx512");
  EXPECT_EQ(Names(set.cuda), "sm_80 sm_100 compute_80 compute_120");
  EXPECT_EQ(Names(ParseTargets({}, {"sm_110", "sm_88"}).cuda),
            "sm_86 compute_86 compute_100");
}

TEST(TargetSetTest, ArmGetsOnlyTheExtensionsThatKernelsCanUse) {
  const std::vector<Target> arm = ParseTargets({"avx2"}, {}, "aarch64").cpu;
  EXPECT_EQ(arm, std::vector{Target::Parse("aarch64-baseline")});
  EXPECT_EQ(Names(WithExtensions(arm, {"avxvnni"})), "baseline");
  EXPECT_EQ(Names(WithExtensions(arm, {"bf16"})), "baseline baseline+bf16");
  EXPECT_EQ(Names(WithExtensions(arm, {"dotprod", "i8mm"})),
            "baseline baseline+dotprod baseline+dotprod+i8mm");
}

TEST(TargetSetTest, TheCommonTargetHasOnlyWhatAllHave) {
  const TargetSet set =
      ParseTargets({"avx2+avxvnni", "avx512"}, {"sm_90", "sm_86"});
  EXPECT_EQ(CommonTarget(set.cpu).Name(), "avx2");
  EXPECT_EQ(CommonTarget(set.cuda).Name(), "sm_86");
}

}  // namespace
}  // namespace ingot
