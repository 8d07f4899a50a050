#include "compiler/cpu/argument_struct.h"

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "compiler/base/error.h"

namespace ingot::cpu {
namespace {

using enum FieldKind;
using codegen::Address;
using codegen::Argument;
using ir::Size;

const ArgumentStruct kRow{"Row",
                          {{kOptionalInput, "data"}, {kInteger, "step"}}};
const ArgumentStruct kZip{
    "Zip", {{kStruct, "a", &kRow}, {kStruct, "b", &kRow}, {kRest, "more"}}};

std::string Refusal(const NamedArguments& values,
                    const std::vector<Argument>& rest = {}) try {
  kRow.Bind(values, rest);
  return "accepted";
} catch (const InternalError& error) {
  return error.what();
}

TEST(ArgumentStructTest, DefinesEachStructOnceAndBeforeItsUse) {
  EXPECT_EQ(kZip.Definition(),
            "struct Row {\n  const f32* data;\n  i64 step;\n};\n\n"
            "struct Zip {\n  Row a;\n  Row b;\n  i64 more[];\n};\n\n");
}

TEST(ArgumentStructTest, PutsArgumentsInTheOrderOfTheFields) {
  const std::vector<Argument> arguments = kZip.Bind({{"b.step", Size(3)},
                                                     {"b.data", Address{7}},
                                                     {"a.data", Size(0)},
                                                     {"a.step", Size(2)}},
                                                    {Size(9)});
  ASSERT_EQ(arguments.size(), 5);
  EXPECT_EQ(std::get<Size>(arguments[1]).constant(), 2);
  EXPECT_EQ(std::get<Address>(arguments[2]).buffer, 7);
  EXPECT_EQ(std::get<Size>(arguments[3]).constant(), 3);
  EXPECT_EQ(std::get<Size>(arguments[4]).constant(), 9);
  EXPECT_EQ(kZip.PositionOf("b.data"), 2);
}

TEST(ArgumentStructTest, RefusesWhatTheKernelWouldMisread) {
  const Argument data = Address{0};
  const Argument one = Size(1);
  EXPECT_EQ(Refusal({{"data", data}, {"step", one}}), "accepted");
  EXPECT_EQ(Refusal({{"data", data}, {"stop", one}}),
            "Row.step has no argument");
  EXPECT_EQ(Refusal({{"data", one}, {"step", one}}),
            "Row.data has the wrong kind of argument");
  EXPECT_EQ(Refusal({{"data", data}, {"step", data}}),
            "Row.step has the wrong kind of argument");
  EXPECT_EQ(Refusal({{"data", data}, {"step", one}, {"step", one}}),
            "Row has too many arguments");
  EXPECT_EQ(Refusal({{"data", data}, {"step", one}}, {one}),
            "Row has too many arguments");
}

}  // namespace
}  // namespace ingot::cpu
