// How a transform of any length comes down to those of fft_passes.inc, and
// where its tables lie. FftTablesShape and the scratch in library_calls.cc
// rely on `factors.length` being at most 2.5 * `length`.

struct Plan {
  METHOD Plan(i64 length, bool is_real, bool is_inverse)
      : is_halved(is_real && length % 2 == 0), period(is_halved ? length / 2 : length) {
    const i64 kept = is_real && !is_halved ? period / 2 + 1 : period;
    given = is_inverse ? kept : period;
    wanted = is_inverse ? period : kept;
    is_convolved = !factors.Find(period);
    if (is_convolved) factors.Find(Padded(given + wanted - 1));
    chirp = 2 * factors.length;
    response = chirp + (is_convolved ? period : 0);
    joining_roots = response + (is_convolved ? factors.length : 0);
  }

  METHOD static i64 Padded(i64 least) {
    const int shift = 64 - __builtin_clzll(least - 1) - 4;
    const i64 leading = ((least - 1) >> shift) + 1;
    return (leading == 11 ? 12 : leading == 13 || leading == 14 ? 15 : leading) << shift;
  }

  // The even and odd times of a real signal are the parts of a complex one.
  bool is_halved;
  // Of the complex transform: its length, and how many elements matter.
  i64 period, given, wanted;
  // By Bluestein's method, if the period has a large prime factor.
  bool is_convolved;
  Factors factors;
  // In complex numbers. The roots of the passes come first.
  i64 chirp, response, joining_roots;
};
