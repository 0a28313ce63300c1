#include "binding/launch.h"

#include "keeper/polled_limits.h"
#include "supervisor/guard.h"

/* Each of these turns the value on top of the stack into a record. */
typedef void record_reader(lua_State *L, struct records *records, uint32_t tag);

static void *add(lua_State *L, struct records *records, uint32_t tag, size_t size)
{
    void *record = records_add(records, tag, size);

    if (!record)
        luaL_error(L, "not enough memory");
    return record;
}

static void add_text(lua_State *L, struct records *records, uint32_t tag)
{
    const char *text = check_text(L, -1);
    size_t size = strlen(text) + 1;

    memcpy(add(L, records, tag, size), text, size);
}

static void add_bytes(lua_State *L, struct records *records, uint32_t tag)
{
    size_t size;
    const char *bytes = luaL_checklstring(L, -1, &size);

    memcpy(add(L, records, tag, size), bytes, size);
}

/* Leaves the string on the stack, which keeps it alive. */
static const char *get_text(lua_State *L, int table, const char *name)
{
    return lua_getfield(L, table, name) == LUA_TNIL ? "" : check_text(L, -1);
}

static void add_mount(lua_State *L, struct records *records, uint32_t tag)
{
    static const char *const kinds[] = {
        [MOUNT_READ] = "read",
        [MOUNT_WRITE] = "write",
        [MOUNT_OVERLAY] = "overlay",
        [MOUNT_TMPFS] = "tmpfs",
        [MOUNT_FRAME] = "frame",
        [MOUNT_DEV] = "dev",
        [MOUNT_PROC] = "proc",
        [MOUNT_LINK] = "link",
        [MOUNT_PIN] = "pin",
        [MOUNT_PROTECT] = "protect",
        [MOUNT_HIDE] = "hide",
        [MOUNT_RESOLVER] = "resolver",
        NULL,
    };
    int table = lua_gettop(L);
    const char *target = get_text(L, table, "path");
    const char *source = get_text(L, table, "source");
    const char *layer = get_text(L, table, "layer");
    size_t texts = strlen(target) + strlen(source) + strlen(layer) + 3;
    struct mount_step *step = add(L, records, tag, sizeof *step + texts);

    step->kind = (enum mount_kind)get_option(L, table, "kind", kinds);
    step->create = get_flag(L, table, "create");
    step->optional = get_flag(L, table, "optional");
    step->watch_only = get_flag(L, table, "watch_only");
    step->hides = get_flag(L, table, "hides");
    step->or_read_only = get_flag(L, table, "or_read_only");
    stpcpy(stpcpy(stpcpy(step->target, target) + 1, source) + 1, layer);
}

static void add_grant(lua_State *L, struct records *records, uint32_t tag)
{
    static const char *const kinds[] = {
        [ACCESS_LIST] = "list",
        [ACCESS_READ] = "read",
        [ACCESS_WRITE] = "write",
        [ACCESS_CHANGE] = "change",
        [ACCESS_DEVICE] = "device",
        [ACCESS_CONNECT] = "connect",
        NULL,
    };
    int table = lua_gettop(L);
    const char *path = get_text(L, table, "path");
    struct grant *grant = add(L, records, tag, sizeof *grant + strlen(path) + 1);

    grant->access = (enum access)get_option(L, table, "access", kinds);
    stpcpy(grant->path, path);
}

static void add_tree(lua_State *L, struct records *records, uint32_t tag)
{
    static const char *const kinds[] = {
        [TREE_GUARDED] = "guarded", [TREE_FREE] = "free", [TREE_DIRECT] = "direct", NULL};
    int table = lua_gettop(L);
    const char *path = get_text(L, table, "path");
    struct tree *tree = add(L, records, tag, sizeof *tree + strlen(path) + 1);

    tree->kind = (enum tree_kind)get_option(L, table, "kind", kinds);
    stpcpy(tree->path, path);
}

/* Pushes the guard that the table describes, as a userdata. */
static struct guard *push_guard(lua_State *L, int table)
{
    const char *base = get_text(L, table, "base");
    const char *glob = get_text(L, table, "glob");
    struct guard *guard = lua_newuserdatauv(L, sizeof *guard + strlen(base) + strlen(glob) + 2, 0);

    *guard = (struct guard){
        .is_exact = get_flag(L, table, "exact"),
        .is_fixed = get_flag(L, table, "is_fixed"),
        .only_links = get_flag(L, table, "symlinks"),
        .hides = get_flag(L, table, "hides"),
        .folds_case = get_flag(L, table, "folds_case"),
        .name_count = *glob != '\0',
    };
    char *names = stpcpy(guard->base, base) + 1;
    stpcpy(names, glob);
    for (; (names = strchr(names, '/')); guard->name_count++)
        *names++ = '\0';
    if (guard->name_count > MOST_GUARD_NAMES)
        luaL_error(L, "the pattern %s has more than %d names", glob, MOST_GUARD_NAMES);
    return guard;
}

static void add_guard(lua_State *L, struct records *records, uint32_t tag)
{
    const struct guard *guard = push_guard(L, lua_gettop(L));
    size_t size = lua_rawlen(L, -1);

    memcpy(add(L, records, tag, size), guard, size);
}

int match_guard(lua_State *L)
{
    const char *path = check_text(L, 2);
    struct match match = guard_match(push_guard(L, 1), path);

    lua_pushboolean(L, match.matches);
    lua_pushboolean(L, match.leads);
    return 2;
}

static void add_list(lua_State *L, int table, const char *name, struct records *records,
                     uint32_t tag, record_reader *add_item)
{
    if (lua_getfield(L, table, name) != LUA_TNIL) {
        int list = lua_gettop(L);
        for (lua_Integer i = 1; lua_geti(L, list, i) != LUA_TNIL; i++) {
            add_item(L, records, tag);
            lua_settop(L, list);
        }
        lua_pop(L, 1);
    }
    lua_pop(L, 1);
}

static void add_optional_text(lua_State *L, int table, const char *name, struct records *records,
                              uint32_t tag)
{
    if (lua_getfield(L, table, name) != LUA_TNIL)
        add_text(L, records, tag);
    lua_pop(L, 1);
}

static void read_supervision(lua_State *L, int table, struct records *records)
{
    struct supervision *options = add(L, records, LAYOUT_SUPERVISION, sizeof *options);

    options->proxy_port = (uint16_t)get_integer(L, table, "proxy_port");
    options->has_mounts = get_flag(L, table, "has_mounts");
    options->guards_reads = get_flag(L, table, "guards_reads");
    options->is_offline = get_flag(L, table, "is_offline");
    options->lends_loopback = get_flag(L, table, "lends_loopback");
    options->publishes = get_flag(L, table, "publishes");
    options->has_agent = get_flag(L, table, "has_agent");
    options->can_borrow = get_flag(L, table, "can_borrow");
    options->vets_sockets = get_flag(L, table, "vets_sockets");
    options->has_neighbours = get_flag(L, table, "has_neighbours");
    options->signals_neighbours = get_flag(L, table, "signals_neighbours");
    options->shows_root = get_flag(L, table, "shows_root");
    options->records = get_flag(L, table, "workspace");
    add_optional_text(L, table, "workspace", records, LAYOUT_WORKSPACE);
    add_optional_text(L, table, "git_folder", records, LAYOUT_GIT_FOLDER);
    add_optional_text(L, table, "kept", records, LAYOUT_KEPT);
    add_list(L, table, "trees", records, LAYOUT_TREE, add_tree);
    add_list(L, table, "guards", records, LAYOUT_GUARD, add_guard);
    add_list(L, table, "programs", records, LAYOUT_PROGRAM, add_text);
}

void read_layout(lua_State *L, int table, struct records *records)
{
    struct layout_options *options = add(L, records, LAYOUT_OPTIONS, sizeof *options);

    options->landlock_abi = (int)get_integer(L, table, "landlock_abi");
    add_list(L, table, "mounts", records, LAYOUT_MOUNT, add_mount);
    add_list(L, table, "grants", records, LAYOUT_GRANT, add_grant);
    add_list(L, table, "filters", records, LAYOUT_FILTER, add_bytes);
    if (lua_getfield(L, table, "supervision") != LUA_TNIL)
        read_supervision(L, lua_gettop(L), records);
}

static enum stream_kind read_stream(lua_State *L, int table, const char *name, struct fd_list *fds)
{
    int type = lua_getfield(L, table, name);

    if (type == LUA_TNIL)
        return STREAM_NULL;
    if (type == LUA_TSTRING)
        return STREAM_TERMINAL;
    fds->fds[fds->count++] = check_descriptor(L, -1);
    return STREAM_PASSED;
}

static void read_cgroups(lua_State *L, int table, struct records *records, struct fd_list *fds)
{
    if (lua_getfield(L, table, "cgroups") != LUA_TNIL) {
        int cgroups = lua_gettop(L);
        for (lua_Integer i = 1; lua_geti(L, cgroups, i) != LUA_TNIL; i++) {
            luaL_argcheck(L, fds->count < FD_LIST_MAX, table, "too many cgroups");
            fds->fds[fds->count++] = check_descriptor(L, -1);
            lua_pop(L, 1);
        }
        lua_getfield(L, cgroups, "name");
        add_text(L, records, LAUNCH_CGROUP);
        lua_settop(L, cgroups);
    }
    lua_pop(L, 1);
}

static void read_watched(lua_State *L, int table, struct tree_limits *watched)
{
    if (lua_getfield(L, table, "watched") != LUA_TNIL) {
        int limits = lua_gettop(L);
        watched->memory = (uint64_t)get_integer(L, limits, "memory");
        watched->pids = (uint64_t)get_integer(L, limits, "pids");
        lua_getfield(L, limits, "cpus");
        watched->cpus = lua_tonumber(L, -1);
        lua_settop(L, limits);
    }
    lua_pop(L, 1);
}

void read_launch(lua_State *L, int table, struct launch *launch, struct records *records,
                 struct fd_list *fds)
{
    static const char *const streams[] = {"stdin", "stdout", "stderr"};

    for (int i = 0; i < 3; i++)
        launch->streams[i] = read_stream(L, table, streams[i], fds);
    launch->window.ws_row = (unsigned short)get_integer(L, table, "rows");
    launch->window.ws_col = (unsigned short)get_integer(L, table, "columns");
    launch->timeout = get_nanoseconds(L, table, "timeout");
    launch->grace = get_nanoseconds(L, table, "grace");
    launch->linger = get_nanoseconds(L, table, "linger");
    launch->cpu_seconds = (uint64_t)get_integer(L, table, "cpu_time");
    launch->file_size = (uint64_t)get_integer(L, table, "file_size");
    launch->open_files = (uint64_t)get_integer(L, table, "open_files");
    launch->usual_open_files = (uint64_t)get_integer(L, table, "usual_open_files");
    launch->watched.flood = get_flag(L, table, "stops_flood") ? polled_limits_flood_bound() : 0;
    read_watched(L, table, &launch->watched);
    read_cgroups(L, table, records, fds);

    lua_getfield(L, table, "cwd");
    add_text(L, records, LAUNCH_FOLDER);
    add_list(L, table, "argv", records, LAUNCH_ARGUMENT, add_text);
    add_list(L, table, "env", records, LAUNCH_VARIABLE, add_text);
    add_list(L, table, "cleanup", records, LAUNCH_CLEANUP, add_text);
    add_optional_text(L, table, "attachment", records, LAUNCH_ATTACHMENT);
    luaL_argcheck(L, records_count(records, LAUNCH_ARGUMENT) > 0, table, "argv is empty");
}
