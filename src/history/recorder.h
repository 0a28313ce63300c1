/*
 * Keeps the earlier state of what is about to change, for the supervisor and for the writer. It
 * makes only system calls, and never fails a change: what it cannot keep shows in the journal.
 */
#ifndef LUAEXEC_HISTORY_RECORDER_H
#define LUAEXEC_HISTORY_RECORDER_H

#include "base/map.h"
#include "history/journal.h"

enum { MOST_WATCHED = 64 };

/* What luaexec gives a recorder. The descriptors are on the host's mounts, for the sake of links.
 */
struct recording {
    int journal;
    int kept; /* the folder for earlier contents */
    int workspace;
    int64_t room; /* bytes */
    uint64_t first_serial;
};

struct recorder {
    struct recording to;
    bool has_failed;
    uint64_t serial; /* of the last note */
    uint64_t linked; /* of the last that was kept by a link */
    int64_t bytes_linked;
    int64_t bytes_copied;
    struct map files;
    size_t watched_count;
    struct watched {
        int fd;
        uint64_t key;
        uint64_t serial;
        bool is_new;
    } watched[MOST_WATCHED];
};

struct sighting {
    const char *path; /* relative to the workspace; empty for a file that has no name there */
    const struct stat *status;
    const char *link; /* in /proc, to such a file */
};

/* The descriptors stay the caller's. */
void recorder_open(struct recorder *self, struct recording to);
void recorder_close(struct recorder *self);

void recorder_note(struct recorder *self, enum note_kind kind, struct sighting seen);

/* As a removal of all that is at the path. If it `lives_on` elsewhere, no link can keep it. */
void recorder_note_tree(struct recorder *self, const char *path, bool lives_on);

/* The file is going to be moved, so its contents need no keeping. */
void recorder_spare(struct recorder *self, const struct stat *status);

/* Whether a file that has been opened is not kept, since it was only to be appended to. */
bool recorder_lacks(const struct recorder *self, const struct stat *status);

/* The notes after `serial` are about a change that has failed. */
void recorder_cancel(struct recorder *self, uint64_t serial);

/* The last note's file, now at `path`, is the request's to change until nobody has it open. */
void recorder_watch(struct recorder *self, const char *path, bool is_new);

/* Whether the request has made the file, which is yet to be settled. */
bool recorder_watches_new(const struct recorder *self, const struct stat *status);

/* Notes how the files are that have been closed, so that later changes are known to be others'. */
void recorder_settle(struct recorder *self);

#endif
