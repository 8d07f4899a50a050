// Saves what is intact of a damaged store.
#ifndef INGOT_CACHE_SALVAGE_H_
#define INGOT_CACHE_SALVAGE_H_

#include <cstdint>

#include "cache/database.h"

namespace ingot::cache {

// Copies every entry that can be read whole into an empty database, in the
// order of their use as far as that is known, and with new bookkeeping. Returns
// how many it found to be damaged. No write to `damaged` may overlap this.
uint64_t CopyIntactEntries(Database& damaged, Database& fresh);

}  // namespace ingot::cache

#endif  // INGOT_CACHE_SALVAGE_H_
