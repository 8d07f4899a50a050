// A library that holds a program, for hosting_test.cc to load and unload.

#include <vector>

#include "tests/runtime/served.h"

namespace {

using ingot::models::Served;

Served Load() { return Served::Load({.threads = 3}).value(); }

bool Attend(Served& model) {
  const std::vector<float> x(size_t{256} * 32, 0.5F);
  return model.attend({x, {1, 1, 256, 32}}).value()[0] == 0.5F;
}

}  // namespace

extern "C" bool RunStatic() {
  static Served model = Load();
  return Attend(model);
}

extern "C" bool RunLeaked() {
  static Served& model = *new Served(Load());
  return Attend(model);
}
