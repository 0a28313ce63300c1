/* Resolves a caller's path as the kernel would for that caller, and holds on to what it found. */
#ifndef LUAEXEC_SUPERVISOR_PLACE_H
#define LUAEXEC_SUPERVISOR_PLACE_H

#include "supervisor/call.h"

#include <limits.h>
#include <sys/stat.h>

/* A tree can be deeper than any path that the kernel takes. */
enum { LONGEST_PATH = 16 * PATH_MAX };

/* Either a name in a folder, or a file that was reached by no name of its own. */
struct place {
    int folder;
    int file;
    struct stat status; /* st_mode is 0 if nothing is there */
    bool has_slash;     /* the path ended in one */
    bool through_proc;  /* it followed a descriptor's link, or another of that kind */
    char name[NAME_MAX + 2];
    char path[LONGEST_PATH]; /* real */
};

enum lookup {
    LOOKUP_ENTRY = 0,   /* the last name itself, as mkdir and unlink mean it */
    LOOKUP_FILE = 1,    /* as lstat */
    LOOKUP_FOLLOW = 2,  /* as stat */
    LOOKUP_IN_ROOT = 4, /* added to one of those: the start stands for the root */
    LOOKUP_CREATE = 8,  /* added too: a slash ends it, since that cannot name a new file */
};

/* A path in /proc that leads to one of the supervisor's descriptors. */
struct own_link {
    char path[32];
};

struct own_link own_link(int fd);

/* Opens the caller's descriptor, or its working folder for AT_FDCWD, with O_PATH. */
int place_open_start(const struct call *call, int start);

/* An empty path is the start itself. Returns GO_ON for an entry that is `.`, `..` or the root. */
int place_find(struct place *place, const struct call *call, int start, const char *path,
               unsigned lookup);

/* For a call that needs a file to be there. Fills in `file`. */
int place_open(struct place *place);

/* Whether it is in a /proc, where what a file is depends on who opens it. */
bool place_is_in_proc(const struct place *place);

/* For such a place: whether it could be one of the supervisor's own. */
bool place_may_be_own(const struct place *place);

void place_close(struct place *place);

#endif
