// Orders a line's elements, with no memory but that of the result.

// An unsigned number that sorts as the key does. NaN is largest, and zeros are equal.
template <bool kDescending, class T>
INLINE auto sort_rank(T key) {
  const auto rank = [&] {
    if constexpr ((T)0.5 != 0 && sizeof(T) == 8) {
      const i64 bits = bits_of(key + 0);
      return key != key ? ~0ULL : (u64)(bits ^ (bits >> 63 | 1LL << 63));
    } else if constexpr ((T)0.5 != 0) {
      const i32 bits = bits_of(key + 0);
      return key != key ? ~0U : (u32)(bits ^ (bits >> 31 | 1 << 31));
    } else if constexpr (sizeof(T) == 8) {
      return (u64)key ^ 1ULL << 63;
    } else {
      return (u32)(i32)key ^ 1U << 31;
    }
  }();
  return kDescending ? ~rank : rank;
}

// An item has an element's rank in its upper bits and its position in the rest, so
// that no two are equal and comparing them reads no key. Unless kFits, a rank may
// lose its last bits, and the keys decide between items that share the others.
template <bool kDescending, bool kFits, class T>
struct Sorter {
  using Rank = decltype(sort_rank<kDescending>(T()));
  const T* keys;
  i64* items;
  i64 stride;
  u64 position_bits = 0xFFFFFFFF;
  u64 least = 0;
  int shift = 64 - 8 * sizeof(Rank);
  bool is_exact = kFits;

  METHOD void ShareBits(i64 count) {
    position_bits = 0;
    while (position_bits < count) position_bits = 2 * position_bits + 1;
    if ((T)0.5 != 0 || sizeof(T) < 8) return;
    // Wide integers seldom use their upper bits.
    u64 most = 0;
    least = ~0ULL;
    for (i64 i = 0; i < count; ++i) {
      least = min_of(least, (u64)RankAt(i));
      most = max_of(most, (u64)RankAt(i));
    }
    while (shift < 63 && (i64)((most - least) << shift) >= 0) ++shift;
    is_exact = position_bits >> shift == 0;
  }

  METHOD i64& At(i64 place) const { return items[place * stride]; }
  METHOD Rank RankAt(i64 position) const { return sort_rank<kDescending>(keys[position * stride]); }
  METHOD i64 ItemOf(i64 position) const {
    return ((RankAt(position) - least) << shift & ~position_bits) | position;
  }
  METHOD i64 PositionOf(i64 item) const { return item & position_bits; }
  METHOD bool Before(i64 a, i64 b) const {
    if (!kFits && !is_exact && (u64)(a ^ b) <= position_bits) {
      const Rank x = RankAt(PositionOf(a)), y = RankAt(PositionOf(b));
      if (x != y) return x < y;
    }
    return (u64)a < (u64)b;
  }

  // For up to four of a short line, on which a heap would mispredict most branches.
  METHOD void OrderFew(i64 kept, i64 count) const {
    u64 best[4] = {~0ULL, ~0ULL, ~0ULL, ~0ULL};
    for (i64 i = 0; i < count; ++i) {
      u64 item = ItemOf(i);
      for (u64& held : best) {
        const u64 later = max_of(held, item);
        held = min_of(held, item);
        item = later;
      }
    }
    for (int i = 0; i < 4; ++i) {
      if (i < kept) At(i) = PositionOf(best[i]);
    }
  }

  // The heap starts at `base`, and has its last item on top.
  METHOD void Sink(i64 item, i64 base, i64 hole, i64 size) const {
    for (i64 child = 2 * hole + 1; child < size; child = 2 * hole + 1) {
      const i64 other = child + (child + 1 < size);
      child += Before(At(base + child), At(base + other));
      if (!Before(item, At(base + child))) break;
      At(base + hole) = At(base + child);
      hole = child;
    }
    At(base + hole) = item;
  }
  METHOD void MakeHeap(i64 base, i64 size) const {
    for (i64 i = size / 2 - 1; i >= 0; --i) Sink(At(base + i), base, i, size);
  }

  // These two leave the items of the `kept` first elements, in any order.
  METHOD void SelectByHeap(i64 kept, i64 count) const {
    constexpr i64 kBlock = 32;
    for (i64 i = 0; i < kept; ++i) At(i) = ItemOf(i);
    MakeHeap(0, kept);
    for (i64 start = kept; start < count; start += kBlock) {
      if (start + kBlock <= count) {
        // Few blocks of a long line have a candidate, and this test vectorises.
        const T worst = keys[PositionOf(At(0)) * stride];
        i32 candidates = 0;
        for (i64 i = 0; i < kBlock; ++i) {
          const T key = keys[(start + i) * stride];
          candidates |= !(kDescending ? key <= worst : key >= worst);
        }
        if (candidates == 0) continue;
      }
      for (i64 i = start; i < index_min(start + kBlock, count); ++i) {
        if (Before(ItemOf(i), At(0))) Sink(ItemOf(i), 0, 0, kept);
      }
    }
  }

  // Finds the last one's rank a byte at a time, by counting.
  METHOD void SelectByDigits(i64 kept, i64 count) const {
    Rank cut = 0, known = 0;
    i64 ties = kept;
    for (int low = 8 * sizeof(Rank) - 8; low >= 0; low -= 8) {
      // Several tables, so that neighbours with one digit do not wait for each other.
      i64 counts[4][256];
      for (int i = 0; i < 1024; ++i) counts[i / 256][i % 256] = 0;
      for (i64 i = 0; i < count; ++i) {
        counts[i & 3][RankAt(i) >> low & 255] += (RankAt(i) & known) == cut;
      }
      i64 found = 0;
      for (Rank digit = 0; found < ties; ++digit) {
        ties -= found;
        found = counts[0][digit] + counts[1][digit] + counts[2][digit] + counts[3][digit];
        cut = (cut & known) | digit << low;
      }
      known |= (Rank)255 << low;
      if (found == ties) break;
    }
    for (i64 i = 0, size = 0; size < kept; ++i) {
      const bool is_tie = (RankAt(i) & known) == cut;
      At(size) = ItemOf(i);
      size += (RankAt(i) < cut) | (is_tie & (ties > 0));
      ties -= is_tie;
    }
  }

  // Returns the pivot's place. The loop has no branch to mispredict.
  METHOD i64 Partition(i64 begin, i64 end) const {
    const i64 quarter = (end - begin) / 4;
    const i64 a = begin + quarter, b = a + quarter, c = b + quarter;
    const bool ab = Before(At(a), At(b));
    const i64 median = ab == Before(At(b), At(c)) ? b : ab == Before(At(a), At(c)) ? c : a;
    const i64 pivot = At(median);
    At(median) = At(begin);
    i64 last = begin;
    for (i64 i = begin + 1; i < end; ++i) {
      const i64 item = At(i);
      At(i) = At(last + 1);
      At(last + 1) = item;
      last += Before(item, pivot);
    }
    At(begin) = At(last);
    At(last) = pivot;
    return last;
  }

  METHOD void SortByHeap(i64 begin, i64 end) const {
    MakeHeap(begin, end - begin);
    for (i64 size = end - begin - 1; size > 0; --size) {
      const i64 item = At(begin + size);
      At(begin + size) = At(begin);
      Sink(item, begin, 0, size);
    }
  }

  // Quicksort down to short runs, and then one pass of insertion.
  METHOD void Sort(i64 count) const {
    constexpr i64 kRun = 12;
    // Past this depth the pivots have been bad, and a heap keeps the time to n log n.
    constexpr int kDeepest = 64;
    struct Range {
      i64 begin, end;
      int depth;
    } pending[kDeepest + 1];
    pending[0] = {0, count, 0};
    for (int waiting = count > kRun; waiting > 0;) {
      auto [begin, end, depth] = pending[--waiting];
      while (end - begin > kRun && depth < kDeepest) {
        const i64 pivot = Partition(begin, end);
        pending[waiting++] = {pivot + 1, end, ++depth};
        end = pivot;
      }
      if (end - begin > kRun) SortByHeap(begin, end);
    }
    for (i64 i = 1; i < count; ++i) {
      const i64 item = At(i);
      i64 hole = i;
      for (; hole > 0 && Before(item, At(hole - 1)); --hole) At(hole) = At(hole - 1);
      At(hole) = item;
    }
  }
};

// Writes the first `kept` positions of the stable order. kFits says that a rank and a
// position have at most 32 bits each.
template <bool kDescending, bool kFits, class T>
INLINE void argsort(const T* keys, i64* order, i64 count, i64 kept, i64 stride) {
  Sorter<kDescending, kFits, T> sorter = {keys, order, stride};
  kept = index_min(kept, count);
  if (kept <= 0) return;
  if (kFits && kept <= 4 && count <= 64) return sorter.OrderFew(kept, count);
  if (!kFits) sorter.ShareBits(count);
  if (kept == count) {
    for (i64 i = 0; i < count; ++i) sorter.At(i) = sorter.ItemOf(i);
  } else if (kept >= 64 && kept > count / 64) {
    sorter.SelectByDigits(kept, count);
  } else {
    sorter.SelectByHeap(kept, count);
  }
  sorter.Sort(kept);
  for (i64 i = 0; i < kept; ++i) sorter.At(i) = sorter.PositionOf(sorter.At(i));
}
