#include "supervisor/roster.h"

#include "base/fd.h"
#include "base/util.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_ENTRIES = 1 << 16 };

/* An entry that is read while it is written matches nothing. */
static struct roster {
    atomic_size_t count; /* ever; the oldest make way */
    struct roster_entry entries[MOST_ENTRIES];
} * roster;

int roster_create(void)
{
    SCOPED int file = memfd_create("roster", MFD_CLOEXEC);

    return file < 0 || ftruncate(file, sizeof *roster) < 0 ? -1 : fd_take(&file);
}

int roster_open(int file)
{
    int flags = file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED;
    void *shared = mmap(NULL, sizeof *roster, PROT_READ | PROT_WRITE, flags, file, 0);

    roster = shared == MAP_FAILED ? NULL : shared;
    return roster ? 0 : -1;
}

void roster_add(struct roster_entry entry)
{
    if (roster || roster_open(-1) == 0)
        roster->entries[roster->count++ % MOST_ENTRIES] = entry;
}

bool roster_has(struct roster_entry entry)
{
    for (size_t i = roster ? min_size(roster->count, MOST_ENTRIES) : 0; i > 0; i--) {
        if (memcmp(&roster->entries[i - 1], &entry, sizeof entry) == 0)
            return true;
    }
    return false;
}
