#include "supervisor/pins.h"

#include "supervisor/host.h"

#include <errno.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct fd_list lent; /* the folder of pins */
static bool has_asked;
static bool is_frozen;

/* Only these can change where a path leads. */
static bool moves_names(enum action action)
{
    return action == MAKE_SYMLINK || action == MAKE_LINK || action == RENAME || action == REMOVE;
}

void pins_freeze(enum action action)
{
    if (!moves_names(action))
        return;
    if (!has_asked) {
        struct question question = {0};
        question_add_text(&question, "op", "pins");
        host_ask_for_fds(&question, NULL, &lent);
        has_asked = true;
    }
    is_frozen = lent.count == 1;
    while (is_frozen && flock(lent.fds[0], LOCK_SH) < 0 && errno == EINTR)
        continue;
}

void pins_thaw(void)
{
    if (is_frozen)
        flock(lent.fds[0], LOCK_UN);
    is_frozen = false;
}

/* An empty folder lists only its two dots, which take 24 bytes each. */
static bool has_pins(void)
{
    uint64_t entries[32];

    return lseek(lent.fds[0], 0, SEEK_SET) < 0 ||
           syscall(SYS_getdents64, lent.fds[0], entries, sizeof entries) > 2 * 24L;
}

bool pins_cover(const struct change *change)
{
    struct question question = {0};

    if (!is_frozen || !has_pins())
        return false;
    question_add_text(&question, "op", "pinned");
    question_add_text(&question, "path", change->place.path);
    if (change->action == RENAME)
        question_add_text(&question, "from", change->source.path);
    return host_ask(&question, NULL) == -EBUSY;
}

void pins_pause(void)
{
    struct question question = {0};

    question_add_text(&question, "op", "pause");
    host_ask(&question, NULL);
}
