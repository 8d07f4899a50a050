// Does only enough to make the linker keep the program.

#include "tests/benchmarks/relink/encoder.h"

int main() { return ingot::models::Encoder::Load().ok() ? 0 : 1; }
