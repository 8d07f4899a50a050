#include <gtest/gtest.h>

#include "compiler/base/error.h"
#include "compiler/ir/parser.h"
#include "compiler/ir/printer.h"
#include "compiler/ir/verifier.h"

namespace ingot::ir {
namespace {

constexpr std::string_view kModule = R"ir(weight f32[8, 4]
state f32[4]
func<s0 in 1..64>(%0: f32[s0, 8]) {
  %1 = weight<0>() : f32[8, 4]
  %2 = matmul(%0, %1) : f32[s0, 4]
  %3 = loop<s0 - 1>(%2) : f32[s0, 4] {
    body<s1>(%4: f32[s0, 4])
    %5 = fill() "1" : bool[]
    check(%5) "a \"quoted\" message\u000a"
    return(%4)
  }
  return(%3)
}
)ir";

std::string Edited(std::string_view from, std::string_view to) {
  std::string text(kModule);
  return text.replace(text.find(from), from.size(), to);
}

TEST(TextTest, PrintsWhatItParsed) {
  const Module module = ParseModule(kModule);
  EXPECT_EQ(FindViolation(module), std::nullopt);
  EXPECT_EQ(ToString(module), kModule);
}

TEST(TextTest, MalformedTextNamesItsLine) {
  for (const std::string& text :
       {Edited("matmul", "matmol"), Edited("%0, %1", "%0, %9"),
        Edited("[s0, 4]", "[s7, 4]"), Edited("(%0, %1)", R"((%0, %1) "\q")")}) {
    try {
      ParseModule(text);
      ADD_FAILURE() << "accepted " << text;
    } catch (const UserError& error) {
      EXPECT_NE(std::string(error.what()).find("line 5"), std::string::npos)
          << error.what();
    }
  }
}

TEST(TextTest, VerifierNamesTheNode) {
  const auto violation = [](std::string_view from, std::string_view to) {
    return FindViolation(ParseModule(Edited(from, to)))
        .value_or("")
        .substr(0, 17);
  };
  EXPECT_EQ(violation("%0: f32[s0, 8]", "%0: f32[s0, 9]"), "function 0, matmu");
  EXPECT_EQ(violation("weight<0>", "weight<1>"), "function 0, weigh");
  EXPECT_EQ(violation("bool[]", "i64[]"), "function 0, check");
  EXPECT_EQ(violation("return(%4)", "return(%5)"), "function 0, loop(");
}

constexpr std::string_view kLate =
    R"ir(func<late s0 in 0..9, late s1 in 0..9>(%0: bool[], %1: i64[]) {
  %2, %3 = if(%0) : i64[s0], i64[2] {
    body()
    %4 = extent(%1) : bool[s1, 0]
    %5 = iota() : i64[s1]
    %6 = iota() : i64[2]
    return(%5, %6)
  } {
    body()
    %7 = iota() : i64[2]
    return(%7, %7)
  }
  %8 = iota() : i64[s0 + 1]
  return(%8)
}
)ir";

TEST(TextTest, ALateSymbolIsInScopeOnlyAfterTheNodeThatBindsIt) {
  const Module module = ParseModule(kLate);
  EXPECT_EQ(FindViolation(module), std::nullopt);
  EXPECT_EQ(ToString(module), kLate);
  EXPECT_EQ(module.functions[0].body.nodes[0].binds,
            std::vector{module.functions[0].late_symbols[0]});
  const auto fails = [](std::string_view from, std::string_view to,
                        std::string_view words) {
    std::string text(kLate);
    text.replace(text.find(from), from.size(), to);
    return FindViolation(ParseModule(text)).value_or("").find(words) !=
           std::string::npos;
  };
  EXPECT_TRUE(fails("s0 + 1", "s1", "out of scope"));
  EXPECT_TRUE(fails("i64[s1]", "i64[s0]", "out of scope"));
  EXPECT_TRUE(fails("i64[2] {", "i64[s0 + 1] {", "expected i64[3]"));
  EXPECT_TRUE(fails("bool[s1, 0]", "bool[s1]", "an empty result"));
  EXPECT_TRUE(fails("return(%7, %7)", "return(%1, %7)", "a rank is wrong"));
}

}  // namespace
}  // namespace ingot::ir
