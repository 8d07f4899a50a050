// Exported models, linked in and called through their headers and from C.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <cstddef>
#include <fstream>
#include <string>
#include <vector>

#include "examples/decoder/decoder.h"
#include "runtime/c/ingot.h"
#include "tests/runtime/calls.h"
#include "tests/runtime/stateful.h"

namespace {
std::atomic<int> allocations = 0;
}

// These replace the C library's, which `new` uses too, in every thread.
extern "C" {
void* __libc_malloc(size_t bytes);
void* __libc_memalign(size_t alignment, size_t bytes);

void* malloc(size_t bytes) noexcept {
  ++allocations;
  return __libc_malloc(bytes);
}

int posix_memalign(void** memory, size_t alignment, size_t bytes) noexcept {
  ++allocations;
  *memory = __libc_memalign(alignment, bytes);
  return *memory == nullptr ? ENOMEM : 0;
}
}

namespace ingot::models {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

template <typename T>
std::vector<T> Values(const Tensor<T>& tensor) {
  return {tensor.begin(), tensor.end()};
}

template <typename T>
std::vector<T> Values(const Result<Tensor<T>>& result) {
  return Values(result.value());
}

TEST(Linked, TakesScalarsContainersAndOverloads) {
  Calls model = Calls::Load().value();
  const std::vector<float> a = {1, 5, 3};
  const std::vector<float> b = {4, 4, 4};
  const std::vector<int64_t> integers = {7, -1};
  EXPECT_THAT(Values(model.flagged({a, {3}}, {b, {3}}, true)),
              ElementsAre(3, -1, 1));
  EXPECT_THAT(Values(model.flagged({a, {3}}, {b, {3}}, false)),
              ElementsAre(-7, -3, -5));
  EXPECT_THAT(Values(model.scaled(1, 0.5, {a, {3}})),
              ElementsAre(1.5, 3.5, 2.5));
  EXPECT_THAT(Values(model.twice({integers, {2}})), ElementsAre(14, -2));
  EXPECT_THAT(Values(model.optional({a, {3}})), ElementsAre(-1, -5, -3));
  EXPECT_THAT(Values(model.optional({a, {3}}, {b, {3}})),
              ElementsAre(4, 20, 12));

  const Calls::TopResult top = model.top({a, {3}}).value();
  EXPECT_THAT(Values(top.values), ElementsAre(5, 3));
  EXPECT_THAT(Values(top.indices), ElementsAre(1, 2));
  const Calls::KeyedResult keyed = model.keyed({a, {3}}, {b, {3}}).value();
  EXPECT_THAT(Values(keyed.sum), ElementsAre(5, 9, 7));
  EXPECT_THAT(Values(keyed.rest_0), ElementsAre(-3, 1, -1));
}

TEST(Linked, WritesInputsBackAndTakesResultsAsInputs) {
  Calls model = Calls::Load().value();
  std::vector<float> total = {1, 0, 2, 0, 3};
  const std::vector<float> x = {10, 10, 10};
  Tensor<float> y =
      model.accumulate({total.data(), {3}, {2}}, {x, {3}}).value();
  EXPECT_THAT(total, ElementsAre(11, 0, 12, 0, 13));
  ASSERT_TRUE(model.subtract(y, {x, {3}}, &y).ok());
  EXPECT_THAT(Values(y), ElementsAre(12, 14, 16));
}

TEST(Linked, ReportsErrorsAndGoesOn) {
  Calls model = Calls::Load().value();
  const std::vector<float> x(10, 1);
  const Result<Tensor<float>> failed =
      model.forward({x.data(), {5000, 5}, {0, 1}});
  EXPECT_EQ(failed.status().code(), StatusCode::kGuard);
  EXPECT_EQ(failed.status().message(),
            "forward: x.shape[0] = 5000 is outside 1..4096");
  EXPECT_THROW(failed.value(), Error);
  EXPECT_THAT(Calls::Load({.device = Device::kCuda}).status().message(),
              HasSubstr("the program has no CUDA code"));
  std::vector<int64_t> index = {10};
  EXPECT_EQ(model.pick({x, {10}}, {index, {1}}).status().code(),
            StatusCode::kCheck);
  index = {9};
  EXPECT_THAT(Values(model.pick({x, {10}}, {index, {1}})), ElementsAre(1));
}

TEST(Linked, KeepsStateInEachInstance) {
  Stateful model = Stateful::Load().value();
  const std::vector<float> x = {1, 2, 3, 4};
  const std::vector<float> first = Values(model.add({x, {4}}));
  ASSERT_TRUE(model.store({x, {4}}).ok());
  EXPECT_EQ(Values(model.NewInstance()->add({x, {4}})), first);
  EXPECT_THAT(Values(model.add({x, {4}})), ElementsAre(2, 4, 6, 8));
  ASSERT_TRUE(model.Reset().ok());
  EXPECT_EQ(Values(model.add({x, {4}})), first);
}

TEST(Linked, AllocatesNothingOnceItHasSeenTheLargestSizes) {
  Calls calls = Calls::Load({.threads = 2}).value();
  Decoder decoder = Decoder::Load({.threads = 2}).value();
  std::vector<float> x(4096 * 5);
  const std::vector<int64_t> tokens(32, 1);
  Tensor<float> y;
  Tensor<float> scores;
  Calls::TopResult top;
  const auto run = [&](int shrink) {
    const int before = allocations;
    const bool ok =
        calls.forward({x.data(), {4096 / shrink, 5}}, &y).ok() &&
        calls.forward({x.data(), {4096 / shrink, 5}, {1, 4096}}, &y).ok() &&
        calls.images({x.data(), {8 / shrink, 2, 6, 6}}, &y).ok() &&
        calls.branch({x.data(), {16 / shrink}}, &y).ok() &&
        calls.branch({x.data(), {8 / shrink}}, &y).ok() &&
        calls.top({x.data(), {16 / shrink}}, &top).ok() &&
        calls.accumulate({x.data(), {3}}, {&x[3], {3}}, &y).ok() &&
        decoder.prefill({tokens.data(), {32 / shrink}}, &scores).ok() &&
        decoder.decode({tokens.data(), {1}}, &scores).ok();
    const int count = allocations - before;
    EXPECT_TRUE(ok);
    return count;
  };
  EXPECT_GT(run(1), 0);
  for (const int shrink : {1, 3, 8, 1}) EXPECT_EQ(run(shrink), 0) << shrink;
}

TEST(C, ChoosesAmongTheTensorsOfSeveralFiles) {
  const auto save = [](const std::string& name, float value) {
    const std::string header = R"({")" + name +
                               R"(":{"dtype":"F32","shape":[2],)"
                               R"("data_offsets":[0,8]}})";
    const uint64_t size = header.size();
    const float values[] = {value, value};
    std::string path = testing::TempDir() + name + ".safetensors";
    std::ofstream file(path, std::ios::binary);
    file.write(reinterpret_cast<const char*>(&size), sizeof(size)) << header;
    file.write(reinterpret_cast<const char*>(values), sizeof(values));
    return path;
  };
  const std::string known = save("unused.bias", 5);
  const std::string extra = save("cls.bias", 6);
  const char* const paths[] = {known.c_str(), extra.c_str()};
  const char* const pattern = "cls.*";
  ingot_program* program = nullptr;
  ASSERT_EQ(
      ingot_program_load("tests/runtime/stateful.ingot", "cpu", 1, &program),
      INGOT_OK);
  ingot_tensors* tensors = ingot_tensors_new();
  ingot_view bias{};
  const char* const name = "unused.bias";
  const auto read_bias = [&] {
    EXPECT_FALSE(ingot_program_read_weight(program, name, tensors) ||
                 ingot_tensors_get(tensors, 0, &bias));
    return *static_cast<const float*>(bias.data);
  };
  const auto load = [&](const ingot_weight_choice& choice) {
    return ingot_program_load_weights_files(program, paths, 2, &choice);
  };
  EXPECT_EQ(load({.match = INGOT_MATCH_SOME}), INGOT_INVALID_ARGUMENT);
  EXPECT_THAT(ingot_last_error(), HasSubstr("cls.bias"));
  EXPECT_EQ(load({nullptr, &pattern, 1, INGOT_MATCH_ALL}),
            INGOT_INVALID_ARGUMENT);
  EXPECT_EQ(load({"ema", &pattern, 1, INGOT_MATCH_SOME}),
            INGOT_INVALID_ARGUMENT);
  EXPECT_EQ(load({nullptr, &pattern, 1, 3}), INGOT_INVALID_ARGUMENT);
  EXPECT_EQ(load({nullptr, &pattern, 1, INGOT_MATCH_SOME}), INGOT_OK)
      << ingot_last_error();
  EXPECT_EQ(read_bias(), 5);
  const float values[] = {7, 7};
  bias.data = values;
  EXPECT_EQ(ingot_program_assign_weights(program, &name, &bias, 1), INGOT_OK);
  EXPECT_EQ(read_bias(), 7);
  ingot_tensors_free(tensors);
  ingot_program_free(program);
}

TEST(C, ReachesStateAndWeightsAndReportsErrors) {
  ingot_program* program = nullptr;
  EXPECT_EQ(ingot_program_load("absent", "cpu", 0, &program), INGOT_IO);
  EXPECT_EQ(ingot_program_load(nullptr, "cpu", 0, &program),
            INGOT_INVALID_ARGUMENT);
  ASSERT_EQ(
      ingot_program_load("tests/runtime/stateful.ingot", "cpu", 1, &program),
      INGOT_OK);
  EXPECT_THAT(ingot_program_describe(program), HasSubstr(R"("name": "add")"));
  EXPECT_EQ(ingot_program_verify_weights(program), INGOT_OK);
  EXPECT_EQ(ingot_program_load_weights(program, "absent"), INGOT_IO);
  size_t add = 0;
  ASSERT_EQ(ingot_program_find_entry(program, "add", &add), INGOT_OK);

  const float x[] = {1, 2, 3, 4};
  const int64_t shape[] = {4};
  ingot_view view = {.data = x, .dtype = INGOT_F32, .rank = 1, .shape = shape};
  const char* name = "total";
  ingot_tensors* tensors = ingot_tensors_new();
  const auto result = [&] {
    ingot_view first{};
    EXPECT_EQ(ingot_tensors_get(tensors, 0, &first), INGOT_OK);
    const auto* data = static_cast<const float*>(first.data);
    return std::vector<float>(data, data + first.shape[0]);
  };
  EXPECT_EQ(ingot_program_replace_weights(program, &name, &view, 1, /*all=*/1),
            INGOT_INVALID_ARGUMENT);
  ASSERT_EQ(ingot_program_replace_weights(program, &name, &view, 1, /*all=*/0),
            INGOT_OK);
  ASSERT_EQ(ingot_program_read_weight(program, name, tensors), INGOT_OK);
  EXPECT_THAT(result(), ElementsAre(1, 2, 3, 4));

  ingot_instance* instance = nullptr;
  ASSERT_EQ(ingot_instance_new(program, &instance), INGOT_OK);
  ingot_program_free(program);
  ASSERT_EQ(ingot_instance_call(instance, add, &view, 1, tensors), INGOT_OK);
  EXPECT_THAT(result(), ElementsAre(2, 4, 6, 8));
  ingot_view state{};
  ASSERT_EQ(ingot_instance_get_state(instance, name, &state), INGOT_OK);
  EXPECT_EQ(static_cast<const float*>(state.data)[3], 8);
  EXPECT_EQ(ingot_instance_seed(instance, 1), INGOT_OK);
  EXPECT_EQ(ingot_instance_seed(nullptr, 1), INGOT_INVALID_ARGUMENT);
  ASSERT_EQ(ingot_instance_reset(instance), INGOT_OK);
  EXPECT_EQ(static_cast<const float*>(state.data)[3], 4);
  const int64_t backwards[] = {-1};
  const ingot_view reversed = {&x[3], INGOT_F32, 1, shape, backwards};
  ASSERT_EQ(ingot_instance_set_state(instance, name, &reversed), INGOT_OK);
  ASSERT_EQ(ingot_instance_call(instance, add, &view, 1, tensors), INGOT_OK);
  EXPECT_THAT(result(), ElementsAre(5, 5, 5, 5));

  view.dtype = INGOT_I32;
  EXPECT_EQ(ingot_instance_call(instance, add, &view, 1, tensors), INGOT_GUARD);
  EXPECT_STREQ(ingot_last_error(), "add: x has type i32, not f32");
  view.dtype = 99;
  EXPECT_EQ(ingot_instance_call(instance, add, &view, 1, tensors),
            INGOT_INVALID_ARGUMENT);
  EXPECT_EQ(ingot_instance_call(instance, 99, nullptr, 0, tensors),
            INGOT_INVALID_ARGUMENT);
  EXPECT_EQ(ingot_tensors_get(tensors, ingot_tensors_count(tensors), &view),
            INGOT_INVALID_ARGUMENT);
  ingot_tensors_free(tensors);
  ingot_instance_free(instance);
}

}  // namespace
}  // namespace ingot::models
