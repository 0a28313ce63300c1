#include "sandbox/landlock.h"

#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* What distributions' headers may not have yet. */
#define FS_REFER        (1ULL << 13) /* ABI 2 */
#define FS_TRUNCATE     (1ULL << 14) /* ABI 3 */
#define FS_IOCTL_DEV    (1ULL << 15) /* ABI 5 */
#define FS_RESOLVE_UNIX (1ULL << 16) /* ABI 9 */
#define NET_BIND        (1ULL << 0)  /* ABI 4 */
#define NET_CONNECT     (1ULL << 1)  /* ABI 4 */
#define SCOPE_ABSTRACT  (1ULL << 0)
#define SCOPE_SIGNAL    (1ULL << 1)

#define RULE_NET_PORT 2

#define FS_FIRST_ABI (FS_REFER - 1)
#define FS_READ      (LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR)
#define FS_CHANGE    (LANDLOCK_ACCESS_FS_WRITE_FILE | FS_TRUNCATE | FS_IOCTL_DEV)
#define FS_MAKE_NODE (LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_BLOCK)
#define FS_WRITE     ((FS_FIRST_ABI & ~FS_MAKE_NODE) | FS_REFER | FS_CHANGE)
#define FS_ON_FILES                                                                                \
    (LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | FS_CHANGE | FS_RESOLVE_UNIX)

struct ruleset_attributes {
    uint64_t files;
    uint64_t network;
    uint64_t scopes;
};

static const uint64_t RIGHTS[] = {
    [ACCESS_LIST] = LANDLOCK_ACCESS_FS_READ_DIR,
    [ACCESS_READ] = FS_READ | LANDLOCK_ACCESS_FS_EXECUTE,
    [ACCESS_WRITE] = FS_WRITE,
    [ACCESS_CHANGE] = FS_WRITE & ~(FS_READ | LANDLOCK_ACCESS_FS_EXECUTE),
    [ACCESS_DEVICE] = FS_READ | FS_CHANGE,
    [ACCESS_CONNECT] = FS_RESOLVE_UNIX,
};

int landlock_abi(void)
{
    long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);

    return abi < 0 ? 0 : (int)abi;
}

static uint64_t handled_rights(int abi)
{
    return FS_FIRST_ABI | (abi >= 2 ? FS_REFER : 0) | (abi >= 3 ? FS_TRUNCATE : 0) |
           (abi >= 5 ? FS_IOCTL_DEV : 0) | (abi >= 9 ? FS_RESOLVE_UNIX : 0);
}

static int allow(const struct ruleset *ruleset, int fd, uint64_t rights)
{
    struct landlock_path_beneath_attr rule = {.parent_fd = fd};
    struct stat status;

    if (fstat(fd, &status) < 0)
        return -1;
    rule.allowed_access =
        rights & ruleset->handled & (S_ISDIR(status.st_mode) ? ~0ULL : FS_ON_FILES);
    if (rule.allowed_access == 0 || S_ISLNK(status.st_mode))
        return 0;
    return (int)syscall(SYS_landlock_add_rule, ruleset->fd, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
}

/* A path that has gone, or that the caller cannot reach, needs no grant. */
static int allow_path(const struct ruleset *ruleset, const char *path, uint64_t rights,
                      struct error *err)
{
    SCOPED int fd = open_direct(AT_FDCWD, path, O_PATH, 0);

    if (fd < 0 && (errno == ENOENT || errno == EACCES))
        return 0;
    if (fd < 0 || allow(ruleset, fd, rights) < 0)
        return fail(err, "grant access to %s", path);
    return 0;
}

/* Pipes take no rule and need none, so a refusal is no failure. */
void landlock_allow_stream(struct ruleset ruleset, int fd)
{
    int mode = fcntl(fd, F_GETFL) & O_ACCMODE;

    if (ruleset.fd >= 0)
        (void)allow(&ruleset, fd,
                    (mode == O_WRONLY ? 0 : LANDLOCK_ACCESS_FS_READ_FILE) |
                        (mode == O_RDONLY ? 0 : FS_CHANGE));
}

void landlock_allow_folder(struct ruleset ruleset, int folder, enum access access)
{
    if (ruleset.fd >= 0)
        (void)allow(&ruleset, folder, RIGHTS[access]);
}

static int create(struct ruleset *ruleset, const struct records *layout,
                  struct ruleset_attributes wanted, struct error *err)
{
    const struct layout_options *options = records_next(layout, LAYOUT_OPTIONS, NULL);

    errno = EOPNOTSUPP;
    if (options->landlock_abi == 0) /* it was there when the supervisor was planned */
        return fail(err, "find Landlock");
    wanted.files &= handled_rights(options->landlock_abi);
    wanted.scopes = options->landlock_abi >= LANDLOCK_ABI_SCOPES ? wanted.scopes : 0;
    ruleset->handled = wanted.files;
    ruleset->fd = (int)syscall(SYS_landlock_create_ruleset, &wanted, sizeof wanted, 0);
    return ruleset->fd < 0 ? fail(err, "make a Landlock ruleset") : 0;
}

static int add_grants(const struct ruleset *ruleset, const struct records *layout, uint64_t mask,
                      struct error *err)
{
    FOR_EACH_RECORD (const struct grant, grant, layout, LAYOUT_GRANT) {
        uint64_t rights = RIGHTS[grant->access] & mask;
        if (rights && allow_path(ruleset, grant->path, rights, err) < 0)
            return -1;
    }
    return 0;
}

/*
 * Landlock knows no neighbours. So in a world the supervisor's layer leaves sockets and signals to
 * the command's, and the supervisor reaches those of the other commands for it.
 */
int landlock_ruleset(struct ruleset *ruleset, const struct records *layout, struct error *err)
{
    static const struct ruleset_attributes alone = {UINT64_MAX, 0, SCOPE_ABSTRACT | SCOPE_SIGNAL};
    static const struct ruleset_attributes in_world = {~FS_RESOLVE_UNIX, 0, 0};
    const struct supervision *options = records_next(layout, LAYOUT_SUPERVISION, NULL);

    if (create(ruleset, layout, options && options->has_neighbours ? in_world : alone, err) < 0)
        return -1;
    return add_grants(ruleset, layout, UINT64_MAX, err);
}

/*
 * A supervisor that cannot borrow a socket cannot bind it. It lets no call go on that could
 * truncate without the right to write: to handle that here would make every open look up to the
 * root. A world's namespaces are scope enough.
 */
int landlock_inner_ruleset(struct ruleset *ruleset, const struct records *layout,
                           bool has_namespaces, struct error *err)
{
    const struct supervision *options = records_next(layout, LAYOUT_SUPERVISION, NULL);
    uint64_t sockets = options->has_neighbours ? FS_RESOLVE_UNIX : 0;
    uint64_t left_alone = RIGHTS[ACCESS_READ] | FS_TRUNCATE | FS_IOCTL_DEV | FS_RESOLVE_UNIX |
                          (options->can_borrow ? 0 : LANDLOCK_ACCESS_FS_MAKE_SOCK);
    const struct ruleset_attributes wanted = {
        .files = ~left_alone | sockets,
        .network = options->lends_loopback ? NET_CONNECT : 0,
        .scopes = options->has_neighbours && has_namespaces ? 0 : SCOPE_ABSTRACT | SCOPE_SIGNAL,
    };

    if (create(ruleset, layout, wanted, err) < 0 || add_grants(ruleset, layout, sockets, err) < 0)
        return -1;
    FOR_EACH_RECORD (const struct tree, tree, layout, LAYOUT_TREE) {
        if (tree->kind == TREE_DIRECT && allow_path(ruleset, tree->path, FS_CHANGE, err) < 0)
            return -1;
    }
    return 0;
}

int landlock_keep_to(const char *const readable[], uint16_t port, struct error *err)
{
    int abi = landlock_abi();
    const uint64_t port_rule[] = {NET_CONNECT, port};
    const struct ruleset_attributes attributes = {
        .files = handled_rights(abi),
        .network = abi >= 4 ? NET_BIND | NET_CONNECT : 0,
        .scopes = abi >= LANDLOCK_ABI_SCOPES ? SCOPE_ABSTRACT | SCOPE_SIGNAL : 0,
    };
    SCOPED int fd = (int)syscall(SYS_landlock_create_ruleset, &attributes, sizeof attributes, 0);

    if (fd < 0 || (abi >= 4 && syscall(SYS_landlock_add_rule, fd, RULE_NET_PORT, port_rule, 0) < 0))
        return fail(err, "make a Landlock ruleset");
    for (const char *const *path = readable; *path; path++) {
        if (allow_path(&(struct ruleset){fd, attributes.files}, *path, FS_READ, err) < 0)
            return -1;
    }
    return landlock_restrict(fd, err);
}

int landlock_restrict(int ruleset, struct error *err)
{
    return syscall(SYS_landlock_restrict_self, ruleset, 0) < 0 ? fail(err, "enforce Landlock") : 0;
}
