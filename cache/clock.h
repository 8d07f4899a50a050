// Durations and the steady clock.
#ifndef INGOT_CACHE_CLOCK_H_
#define INGOT_CACHE_CLOCK_H_

// The rest of libstdc++'s <chrono> is calendars and formatting, which would add
// a second to the compile time of nearly every file here.
#if __has_include(<bits/chrono.h>)
#include <bits/chrono.h>
#else
#include <chrono>
#endif

namespace ingot::cache {

using Clock = std::chrono::steady_clock;

}  // namespace ingot::cache

#endif  // INGOT_CACHE_CLOCK_H_
