#include <cstdio>

float TripledScore();

int main() { std::printf("%g\n", TripledScore()); }
