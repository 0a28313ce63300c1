/* A sandbox as data. Every path in it is absolute and free of symbolic links. */
#ifndef LUAEXEC_SANDBOX_LAYOUT_H
#define LUAEXEC_SANDBOX_LAYOUT_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/types.h>

/* The namespaces to make. They need no plan, so they can be made while the plan is. */
struct isolation {
    bool namespaces;
    bool host_network;
    uid_t uid;
    gid_t gid;
    uint16_t proxy_port; /* to listen on, on the loopback, for the host; 0 for none */
    bool joins;          /* a world, which has the user and the network namespace */
    bool shares_pids;    /* and takes that world's pid namespace too */
};

enum layout_tag {
    LAYOUT_OPTIONS, /* struct layout_options; without it there is no sandbox */
    LAYOUT_MOUNT,   /* struct mount_step, a parent before what lies in it */
    LAYOUT_GRANT,   /* struct grant */
    LAYOUT_FILTER,  /* a seccomp program */
    /* The rest are for the supervisor. */
    LAYOUT_SUPERVISION, /* struct supervision; without it there is none */
    LAYOUT_TREE,        /* struct tree */
    LAYOUT_GUARD,       /* struct guard */
    LAYOUT_PROGRAM,     /* a glob for the names of programs that the host judges */
    LAYOUT_WORKSPACE,   /* the path within which changes are recorded */
    LAYOUT_GIT_FOLDER,  /* another, if the workspace's lies outside it */
    LAYOUT_KEPT,        /* the host's folder for what they destroy, which no mount shows */
    LAYOUT_TAG_COUNT,
};

struct layout_options {
    int landlock_abi; /* 0 leaves Landlock out */
};

enum mount_kind {
    MOUNT_READ,     /* the host's `source`, read-only */
    MOUNT_WRITE,    /* the host's `source`, writable */
    MOUNT_OVERLAY,  /* the host's `source`, with its changes held in `layer`/upper */
    MOUNT_TMPFS,    /* a fresh writable folder; `source` is its size, or empty */
    MOUNT_FRAME,    /* a fresh folder that holds later steps, and ends up read-only */
    MOUNT_DEV,      /* the harmless devices, and private terminals */
    MOUNT_PROC,     /* the sandbox's own processes, read-only */
    MOUNT_LINK,     /* a symbolic link to `source` */
    MOUNT_PIN,      /* stays as it is, but cannot be renamed or removed; deepest first */
    MOUNT_PROTECT,  /* becomes read-only */
    MOUNT_HIDE,     /* becomes unreadable */
    MOUNT_RESOLVER, /* becomes a resolv.conf that names the sandbox's own name server */
};

struct mount_step {
    enum mount_kind kind;
    bool create;       /* the target lies in a folder of luaexec's own, and may be made there */
    bool optional;     /* a mask whose target may be anything, or out of reach */
    bool watch_only;   /* a mask whose target is missing: only the watch looks for it */
    bool hides;        /* a frame that stands for a hidden folder */
    bool or_read_only; /* an overlay that need not be writable, if the kernel refuses it */

    int tree;          /* the keeper's: the mount, while it waits to be attached */
    uint64_t mount_id; /* the keeper's: what lies over the target */

    char target[]; /* followed by the source and the layer */
};

static inline const char *mount_source(const struct mount_step *step)
{
    return step->target + strlen(step->target) + 1;
}

static inline const char *mount_layer(const struct mount_step *step)
{
    return mount_source(step) + strlen(mount_source(step)) + 1;
}

enum access {
    ACCESS_LIST,    /* the names in folders */
    ACCESS_READ,    /* read and execute */
    ACCESS_WRITE,   /* everything but making devices */
    ACCESS_CHANGE,  /* that, but for reading */
    ACCESS_DEVICE,  /* read, write and ioctl on what exists */
    ACCESS_CONNECT, /* Unix sockets that were made outside */
};

struct grant {
    enum access access;
    char path[];
};

struct supervision {
    uint16_t proxy_port;     /* no server inside gets what is sent there; 0 for none */
    bool has_mounts;         /* which keep all but the writable trees from changing */
    bool guards_reads;       /* some guard hides, and no mount does */
    bool is_offline;         /* the host judges each connection that would leave the sandbox */
    bool lends_loopback;     /* the host's, to a sandbox that has no network namespace */
    bool publishes;          /* the host is told of each server */
    bool has_agent;          /* the host is told of the commands that the first process starts */
    bool can_borrow;         /* the command's descriptors */
    bool records;            /* changes in the workspace */
    bool has_neighbours;     /* the other commands of its world */
    bool vets_sockets;       /* those in the file system, which Landlock cannot before ABI 9 */
    bool signals_neighbours; /* for the command, since they have no pid namespace */
    bool shows_root;         /* the host gets it, to see files as the command does */
};

enum tree_kind {
    TREE_GUARDED, /* writable, but for what the guards match */
    TREE_FREE,    /* writable */
    TREE_DIRECT,  /* devices and /proc, which the command opens by itself */
};

struct tree {
    enum tree_kind kind;
    char path[];
};

enum { MOST_GUARD_NAMES = 62 };

/* A pattern for the paths whose changes the host judges. */
struct guard {
    bool is_exact;   /* what lies below a match does not match */
    bool is_fixed;   /* the host refuses whatever matches */
    bool only_links; /* symbolic ones */
    bool hides;
    bool folds_case;
    unsigned name_count;
    char base[]; /* a plain path, followed by a glob or `**` for each name below it */
};

#endif
