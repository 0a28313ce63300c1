/*
 * A request's journal: what was at each path, noted before the request changed it.
 * lua/luaexec/workspace/history/replay.lua reads it. Its layout is part of the history's format.
 */
#ifndef LUAEXEC_HISTORY_JOURNAL_H
#define LUAEXEC_HISTORY_JOURNAL_H

#include "base/util.h"

#include <stdbool.h>
#include <sys/stat.h>

enum note_kind {
    NOTE_SEE,      /* its mode may change, or it gets another name */
    NOTE_REDATE,   /* its times change */
    NOTE_APPEND,   /* the text is its first and last bytes, by which it is known again */
    NOTE_WRITE,    /* a missing file is made */
    NOTE_CREATE,   /* anything else is */
    NOTE_ARRIVE,   /* a tree comes from where nothing is recorded */
    NOTE_REMOVE,   /* the text of any note about a link is its target */
    NOTE_MOVE,     /* to the path of the note before */
    NOTE_EXCHANGE, /* with that path */
    NOTE_SUM_UP,   /* something changes in this folder, below which nothing is recorded */
    NOTE_SETTLE,   /* the file of the note with this serial has been closed, and is as described */
    NOTE_CANCEL,   /* the change whose notes began with this serial has failed */
};

/* A kept file is named by its note's serial, in 16 hex digits. */
enum keeping { KEPT_NOTHING, KEPT_COPY, KEPT_LINK };

/* Followed by the path, which is relative to the workspace, and the text. */
struct note {
    uint8_t kind;
    uint8_t keeping;
    uint16_t text_size;
    uint32_t path_size;
    uint64_t serial; /* its upper half tells one recorder from another */
    uint32_t mode;   /* 0 if nothing is there */
    uint32_t links;
    uint64_t device;
    uint64_t inode;
    int64_t size;
    int64_t modified;
};

struct note note_of(enum note_kind kind, uint64_t serial, const struct stat *status);

/* A journal that lacks a note is marked as read-only, which needs no room on the disk. */
bool journal_add(int journal, struct note note, const char *path, struct span text);

/* As that, for notes with no path or text. */
bool journal_add_plain(int journal, const struct note *notes, size_t count);

void journal_spoil(int journal);

/* Its time is the last sign of life of a request that is killed while it has files open. */
void journal_touch(int journal);

#endif
