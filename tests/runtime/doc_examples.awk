# Turns each C++ example of a page into a test, which has `model`, `x` and `y`.
BEGIN {
  print "#undef NDEBUG\n#include <gtest/gtest.h>\n#include <cassert>\n#include <cstdio>"
}
/^```$/ && inside { inside = 0; tests = tests "}\n" }
inside && /^#include/ { print; next }
inside { tests = tests $0 "\n" }
/^```cpp$/ { inside = 1; tests = tests "TEST_F(Docs, Line" NR ") {\n" }
END {
  print "struct Docs : testing::Test {"
  print "  ingot::models::Classifier model = ingot::models::Classifier::Load().value();"
  print "  std::vector<float> x = {1, 2, 3, 4, 5};\n  ingot::Tensor<float> y;\n};"
  print tests
}
