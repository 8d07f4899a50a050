// Half of this test is that it compiles, with the headers of samples.cc.

#include <gtest/gtest.h>

#include <cerrno>
#include <cmath>
#include <fstream>
#include <sstream>
#include <string>
#include <type_traits>
#include <utility>

#include "compiler/header/hostile.h"
#include "compiler/header/plain.h"

namespace {

using Hostile = new_::ingot_::std_::Hostile;
using acme::models::Plain;

template <typename T>
const ingot::View<T>& AView();

template <typename Call, typename Value>
constexpr bool kGives = std::is_same_v<Call, ingot::Result<Value>>;

static_assert(
    kGives<decltype(std::declval<Plain>().forward(AView<const float>())),
           ingot::Tensor<float>>);
static_assert(
    kGives<decltype(std::declval<Plain>().forward(AView<const ingot::Half>())),
           ingot::Tensor<ingot::Half>>);
static_assert(
    kGives<decltype(std::declval<Plain>().top_step(AView<float>(), 3)),
           Plain::TopStepResult>);
static_assert(std::is_same_v<decltype(Plain::TopStepResult::indices),
                             ingot::Tensor<int64_t>>);

// The altered names are what callers write, so they must not drift.
static_assert(
    kGives<decltype(std::declval<Hostile>().class_(AView<const float>())),
           Hostile::ClassResult_>);
static_assert(
    kGives<decltype(std::declval<Hostile>().a_b(AView<const float>())),
           Hostile::ABResult>);
static_assert(sizeof(Hostile::EverythingResult::EINVAL_) > 0);
static_assert(sizeof(Hostile::EverythingResult::n2d) > 0);
// No name has swallowed a line.
static_assert(sizeof(Hostile::EverythingResult) ==
              41 * sizeof(ingot::Tensor<float>));

std::string Read(const std::string& name) {
  std::ostringstream text;
  text << std::ifstream("compiler/header/" + name).rdbuf();
  return text.str();
}

TEST(Header, MatchesTheGoldenCopy) {
  ASSERT_NE(Read("plain.h"), "");
  EXPECT_EQ(Read("plain.h"), Read("testdata/plain.h.golden"))
      << "To accept the change: tools/bazel run //compiler/header:samples "
         ">compiler/header/testdata/plain.h.golden";
}

}  // namespace
