#include "cache/store.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <list>
#include <map>
#include <memory>
#include <random>
#include <thread>

#include "cache/codec.h"
#include "cache/error.h"
#include "cache/test_bytes.h"
#include "cache/wire.h"

namespace ingot::cache {
namespace {

constexpr size_t kSeveralParts = 2 * kPartBytes + 5;

uint64_t Named(const Figures& figures, const std::string& name) {
  return std::map(figures.begin(), figures.end()).at(name);
}

class StoreTest : public testing::Test {
 protected:
  StoreTest() {
    mkdtemp(path_.data());
    store_ = std::make_unique<Store>(path_);
  }

  void Put(const std::string& name, std::string_view value) {
    Store::Upload upload(*store_, name);
    upload.Append(value);
    upload.CommitReplacing();
  }

  uint64_t Stat(const std::string& name) {
    return Named(store_->Stats(), name);
  }

  // Closes the store around `visit`.
  void WithDatabase(const std::function<void(Database&)>& visit) {
    store_.reset();
    visit(*std::make_unique<Database>(path_));
    store_ = std::make_unique<Store>(path_);
  }

  void Reopen() {
    WithDatabase([](Database& /*unused*/) {});
  }

  size_t CountRecords(char prefix) {
    size_t count = 0;
    WithDatabase(
        [&](Database& raw) { count = raw.Scan(prefix, "", 999).size(); });
    return count;
  }

  std::string path_ = testing::TempDir() + "store-XXXXXX";
  std::unique_ptr<Store> store_;
};

TEST_F(StoreTest, KeepsEntriesOfEverySize) {
  const std::vector<size_t> sizes = {
      0, 1, kPartBytes, kPartBytes + 1, 2 * kPartBytes, kSeveralParts};
  for (const size_t size : sizes) {
    Put(std::to_string(size), RandomBytes(size, ""));
  }
  Reopen();
  for (const size_t size : sizes) {
    EXPECT_TRUE(store_->Get(std::to_string(size)) == RandomBytes(size, ""))
        << size;
  }
  EXPECT_FALSE(store_->Get("absent"));
  EXPECT_EQ(Stat("entries"), sizes.size());
}

TEST_F(StoreTest, Compresses) {
  Put("zeros", std::string(1 << 20, '\0'));
  EXPECT_LT(Stat("bytes"), 1000U);
}

// A change here needs a new version in folder.cc, and code that reads this one.
TEST_F(StoreTest, WritesFormat1) {
  Put("n", "kernel");
  store_->Count(Counter::kLocalHits, 7);
  Put("m", "");
  store_->Get("n");
  WithDatabase([](Database& raw) {
    EXPECT_EQ(ToHex(raw.Get("en").value_or("")),
              "0806"
              "220f"
              "28b52ffd2006310000"
              "6b65726e656c");
    EXPECT_EQ(ToHex(raw.Get("un").value_or("")),
              "0802"
              "1076");
    EXPECT_EQ(raw.Get("o" + ToBigEndian(2)), "n");
    EXPECT_EQ(ToHex(raw.Get("t").value_or("")),
              "0802"
              "10e401"
              "188080808028"
              "2003"
              "880107");
  });
  EXPECT_EQ(ToHex(Seal("name", "body")), "626f64790279c1a435a43ec4");
}

TEST_F(StoreTest, EvictsAsAModelOfLeastRecentUseDoes) {
  constexpr size_t kCapacity = 8;
  const auto contents = [](const std::string& name) {
    return RandomBytes(1000, name);
  };
  std::list<std::string> newest_first = {"10"};
  Put("10", contents("10"));
  store_->SetMaxBytes(kCapacity * Stat("bytes"));
  std::minstd_rand random(1);
  for (int step = 0; step < 2000; ++step) {
    const std::string name = std::to_string(10 + random() % 20);
    const bool present = newest_first.remove(name) > 0;
    const bool write = random() % 3 == 0;
    if (write) {
      Put(name, contents(name));
    } else {
      ASSERT_EQ(store_->Get(name) == contents(name), present) << step;
    }
    if (write || present) newest_first.push_front(name);
    if (newest_first.size() > kCapacity) newest_first.pop_back();
    ASSERT_EQ(Stat("entries"), newest_first.size());
    if (step % 500 == 0) Reopen();
  }
  EXPECT_GT(Stat("evictions"), 100U);
}

TEST_F(StoreTest, RefusesAnEntryOverTheLimitAndEvictsNothingForIt) {
  store_->SetMaxBytes(kPartBytes + 1000);
  Put("small", "x");
  EXPECT_THROW(Put("large", RandomBytes(kSeveralParts, "")), Error);
  EXPECT_EQ(store_->Get("small"), "x");
  EXPECT_EQ(CountRecords('c'), 0U);
}

TEST_F(StoreTest, EvictionDuringAReadIsAMiss) {
  const std::string bytes = RandomBytes(kSeveralParts, "");
  Put("large", bytes);
  const Store::Download download = store_->Find("large").value();
  EXPECT_TRUE(download.Part(0) == bytes.substr(0, kPartBytes));
  store_->SetMaxBytes(1000);
  EXPECT_FALSE(download.Part(1));
  EXPECT_EQ(Stat("damaged"), 0U);
  EXPECT_EQ(CountRecords('c'), 0U);
}

TEST_F(StoreTest, ReplacementDuringAReadNeverMixesTheTwo) {
  Put("name", RandomBytes(kSeveralParts, "old"));
  const Store::Download download = store_->Find("name").value();
  Put("name", RandomBytes(kSeveralParts, "new"));
  EXPECT_FALSE(download.Whole());
  EXPECT_TRUE(store_->Get("name") == RandomBytes(kSeveralParts, "new"));
}

TEST_F(StoreTest, ThreadsSeeRightBytesOrAMissUnderEvictionAndClearing) {
  store_->SetMaxBytes(3 * kSeveralParts);
  std::vector<std::string> values;
  for (const char* seed : {"a", "b", "c", "d", "e", "f"}) {
    values.push_back(RandomBytes(kPartBytes + 9, seed));
  }
  std::vector<std::jthread> threads;
  for (int seed = 1; seed <= 4; ++seed) {
    threads.emplace_back([&, seed] {
      std::minstd_rand random(seed);
      for (int step = 0; step < 150; ++step) {
        const size_t which = random() % values.size();
        if (seed == 1 && step % 50 == 25) store_->Clear();
        const auto found = store_->Get(std::to_string(which));
        EXPECT_TRUE(!found || *found == values[which]);
        try {
          if (!found) Put(std::to_string(which), values[which]);
        } catch (const Error& error) {
          EXPECT_STREQ(error.what(), "the store was cleared during the upload");
        }
      }
    });
  }
  threads.clear();
  EXPECT_EQ(Named(store_->Verify(), "removed"), 0U);
  EXPECT_EQ(CountRecords('c'), Stat("entries"));
}

TEST_F(StoreTest, AnAbandonedUploadLeavesNothing) {
  Store::Upload(*store_, "name").Append(RandomBytes(kSeveralParts, ""));
  EXPECT_FALSE(store_->Get("name"));
  EXPECT_EQ(CountRecords('c'), 0U);
}

TEST_F(StoreTest, OpeningRemovesUploadsThatACrashLeft) {
  WithDatabase([](Database& raw) {
    Ledger ledger(raw);
    ledger.AddChunk({.id = 5}, Compress("part"));
    ledger.Commit();
  });
  EXPECT_EQ(CountRecords('c'), 0U);
  EXPECT_EQ(CountRecords('p'), 0U);
}

TEST_F(StoreTest, VerifyRemovesOnlyTheDamagedEntries) {
  Put("intact", "1");
  Put("garbled", "2");
  Put("holed", RandomBytes(kSeveralParts, ""));
  WithDatabase([](Database& raw) {
    raw.Write({{"egarbled", "\xff"},
               {'c' + raw.Scan('c', "", 1).at(0).first, std::nullopt}});
  });
  EXPECT_EQ(store_->Verify(),
            (Figures{{"checked", 3}, {"removed", 2}, {"rebuilt", 0}}));
  EXPECT_EQ(store_->Verify(),
            (Figures{{"checked", 1}, {"removed", 0}, {"rebuilt", 0}}));
  EXPECT_EQ(store_->Get("intact"), "1");
  EXPECT_EQ(Stat("damaged"), 2U);
}

TEST_F(StoreTest, DamagedBookkeepingIsMadeAnewInTheOrderOfUse) {
  const std::string large = RandomBytes(kSeveralParts, "");
  Put("a", "1");
  Put("b", large);
  Put("c", "3");
  store_->Get("a");
  const uint64_t bytes = Stat("bytes");
  WithDatabase([](Database& raw) { raw.Write({{"t", "\xff"}}); });
  EXPECT_EQ(Stat("bytes"), bytes);
  EXPECT_EQ(Stat("damaged"), 1U);
  EXPECT_EQ(store_->Verify(),
            (Figures{{"checked", 3}, {"removed", 0}, {"rebuilt", 1}}));
  store_->SetMaxBytes(150);
  EXPECT_EQ(store_->Get("a"), "1");
  EXPECT_EQ(Stat("entries"), 1U);
}

TEST_F(StoreTest, UnfinishedUploadsTogetherKeepToTheLimit) {
  store_->SetMaxBytes(3 * kPartBytes);
  const std::string bytes = RandomBytes(kSeveralParts, "");
  {
    Store::Upload first(*store_, "first");
    first.Append(bytes);
    EXPECT_THROW(Put("second", bytes), Overloaded);
  }
  Put("second", bytes);
  Put("third", bytes);
  EXPECT_TRUE(store_->Get("third") == bytes);
}

TEST(CodecTest, NoticesAWrongNameAndEveryFlippedBit) {
  const std::string sealed = Seal("name", "body");
  EXPECT_EQ(Unseal("name", sealed), "body");
  EXPECT_THROW(Unseal("other", sealed), Damaged);
  EXPECT_THROW(Unseal("name", "short"), Damaged);
  for (size_t bit = 0; bit < 8 * sealed.size(); ++bit) {
    std::string flipped = sealed;
    flipped[bit / 8] = static_cast<char>(flipped[bit / 8] ^ (1 << bit % 8));
    EXPECT_THROW(Unseal("name", flipped), Damaged) << bit;
  }
}

TEST(CodecTest, RefusesToDecompressPastTheLimit) {
  const std::string frame = Compress(std::string(1000, 'x'));
  EXPECT_EQ(Decompress(frame, 1000).size(), 1000U);
  EXPECT_THROW(Decompress(frame, 999), Damaged);
}

}  // namespace
}  // namespace ingot::cache
