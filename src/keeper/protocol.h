/*
 * What a host and its keeper say to each other on their socket:
 *
 *     host:    a set-up, a launch, then any number of orders
 *     keeper:  READY, STARTED, and ENDED when the tree is gone; FAILED in place of any ends it all
 *
 * If the launch lets the tree outlive its first process, and it does, LINGERS comes before ENDED.
 * The command's deadline holds until ORDER_LINGER.
 * A launch with a clean-up gets a second ENDED, about that, after ORDER_CLEAN_UP or a timeout.
 *
 * The socket is also the lifeline: when the host's end closes, the keeper kills the tree.
 */
#ifndef LUAEXEC_KEEPER_PROTOCOL_H
#define LUAEXEC_KEEPER_PROTOCOL_H

#include "base/error.h"
#include "sandbox/layout.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/ioctl.h>

enum stream_kind {
    STREAM_NULL,
    STREAM_TERMINAL,
    STREAM_PASSED, /* the next of the descriptors that come with the launch */
};

/* This and a launch are each followed by records: here, the sandbox's layout. */
struct setup {
    /*
     * The first process is confined at once, and waits inside for its launch. That launch can have
     * no terminal and no cgroups, and the filter must allow what starting a command takes.
     */
    bool enter_early;
};

/* Limits for a whole tree; 0 for none. */
struct tree_limits {
    uint64_t memory;
    uint64_t pids;
    double cpus;
    uint64_t flood; /* as pids, but looked into only while the machine gains many processes */
};

/* Its descriptors are the streams that are passed, and then the parents of its cgroups. */
struct launch {
    enum stream_kind streams[3];
    struct winsize window;
    int64_t timeout; /* nanoseconds; 0 for none */
    int64_t grace;
    int64_t linger;       /* how long the tree may outlive its first process */
    uint64_t cpu_seconds; /* resource limits; 0 for none */
    uint64_t file_size;
    uint64_t open_files;
    uint64_t usual_open_files;  /* the soft limit, if the host has raised its own */
    struct tree_limits watched; /* what the keeper has to enforce itself */
};

enum launch_tag {
    LAUNCH_ARGUMENT = LAYOUT_TAG_COUNT,
    LAUNCH_VARIABLE,
    LAUNCH_FOLDER,
    LAUNCH_CGROUP,     /* the name that the cgroups have below their parents */
    LAUNCH_ATTACHMENT, /* text that the command finds in a file at ATTACHMENT_FD */
    /*
     * A word of the clean-up's argv. The command is then a client, which has others do the work,
     * and the clean-up is what ends that work. It runs unconfined, with the command's variables.
     */
    LAUNCH_CLEANUP,
};

enum { ATTACHMENT_FD = 3 };

enum order_kind {
    ORDER_SIGNAL, /* to the first process's group */
    ORDER_STOP,   /* TERM to the whole tree, and KILL after the grace */
    ORDER_KILL,
    ORDER_CLEAN_UP, /* only after ENDED */
    ORDER_STOP_CLOCK,
    ORDER_START_CLOCK,
    ORDER_LINGER,
};

struct order {
    enum order_kind kind;
    int signal;
};

enum report_kind {
    REPORT_READY,   /* brings the sandbox's handles */
    REPORT_STARTED, /* brings what there is of: a terminal, the supervisor's socket, the root */
    REPORT_LINGERS,
    REPORT_FAILED,
    REPORT_ENDED,
};

enum excess {
    EXCESS_NONE,
    EXCESS_MEMORY,
    EXCESS_PIDS,
    EXCESS_FLOOD,
};

struct report {
    enum report_kind kind;
    int wait_status; /* of the first process */
    bool timed_out;
    bool is_lost;       /* its supervisor was killed */
    bool has_leftovers; /* a struct leftovers follows */
    enum excess excess; /* the watched limit that the tree was ended for */
    int64_t duration;   /* nanoseconds */
    int64_t cpu_time;
    int64_t max_rss; /* bytes */
    struct error error;
};

#endif
