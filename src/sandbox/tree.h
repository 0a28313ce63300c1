/* The kernel's descriptor-based mount calls. A tree is a mount that is attached nowhere yet. */
#ifndef LUAEXEC_SANDBOX_TREE_H
#define LUAEXEC_SANDBOX_TREE_H

#include <linux/mount.h>
#include <stdbool.h>
#include <stdint.h>

#define TREE_WRITABLE  (MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV)
#define TREE_READ_ONLY (TREE_WRITABLE | MOUNT_ATTR_RDONLY)

/*
 * A new file system. `options` is keys and values, ended by a NULL key. A NULL value makes a flag,
 * and an empty one leaves the key out.
 */
int tree_new(const char *type, const char *const *options, unsigned attributes);

/* The same in two steps. The first settles whose processes a /proc shows. */
int tree_open(const char *type);
int tree_create(int context, const char *const *options, unsigned attributes);

/* A copy of what `place` names, with the mounts below it. */
int tree_clone(int place);

int tree_attach(int tree, int place);

/* Attaches a copy of `source` at `place`. */
int tree_bind(int source, int place);

/* Changes MOUNT_ATTR_* flags, on this mount alone or on all below it too. */
int tree_change(int tree, uint64_t set, uint64_t clear, bool recursive);

/* Keeps the host's later mounts, which would be writable, out of the tree. */
int tree_make_private(int tree);

#endif
