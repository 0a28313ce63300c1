#include "supervisor/review.h"

#include "base/fd.h"
#include "supervisor/helper.h"
#include "supervisor/history.h"
#include "supervisor/judge.h"
#include "supervisor/real_path.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_DRAFTS = 32 };

struct draft {
    bool is_open;
    int memory;
    int folder;
    bool appends;
    size_t kept;        /* of such a draft: the bytes that the file has already */
    uint64_t base;      /* of another: a hash of the file that it is to replace */
    uint64_t installed; /* a hash of the draft when it was last installed, if ever */
    char name[NAME_MAX + 1];
    char caller[256];
};

struct text {
    bool exists;
    size_t size;
    char data[LONGEST_ANSWER + 1];
};

static struct draft drafts[MOST_DRAFTS];
static size_t draft_count;
static struct text old_text;
static struct text new_text;

static int read_whole(int fd, struct text *text)
{
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0)
        return -errno;
    ssize_t size = S_ISREG(status.st_mode) ? pread(fd, text->data, sizeof text->data, 0) : -1;
    text->size = size < 0 ? 0 : (size_t)size;
    return size < 0 ? -EACCES : size > LONGEST_ANSWER ? -EFBIG : 0;
}

static int read_entry(int folder, const char *name, struct text *text)
{
    SCOPED int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

    return read_whole(fd, text);
}

static uint64_t hash_of(const struct text *text, mode_t mode)
{
    uint64_t hash = UINT64_C(14695981039346656037) + mode;

    for (size_t i = 0; i < text->size; i++)
        hash = (hash ^ (unsigned char)text->data[i]) * UINT64_C(1099511628211);
    return hash;
}

static int install(int folder, const char *name, const struct stat *model)
{
    const struct timespec times[] = {model->st_atim, model->st_mtim};
    char fresh[64];

    (void)snprintf(fresh, sizeof fresh, FRESH_PREFIX "%lx", (unsigned long)now_ns());
    SCOPED int fd = openat(folder, fresh, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return -errno;
    if (write_all(fd, new_text.data, new_text.size) == 0 &&
        fchmod(fd, model->st_mode & ALLPERMS) == 0 && futimens(fd, times) == 0 &&
        renameat(folder, fresh, folder, name) == 0)
        return 0;
    int reason = errno;
    unlinkat(folder, fresh, 0);
    return -reason;
}

/* Returns a hash of it, which is 0 if there is none, or sets `*status`. */
static uint64_t read_old(int folder, const char *name, int *status)
{
    int found = read_entry(folder, name, &old_text);

    old_text.exists = found == 0;
    old_text.size = old_text.exists ? old_text.size : 0;
    if (found < 0 && found != -ENOENT)
        *status = found;
    return old_text.exists ? hash_of(&old_text, 0) : 0;
}

/* Has the host compare `new_text` with `old_text`, and installs what it answers. */
static int review(struct question *question, int folder, const char *path, const struct stat *model)
{
    struct span approved;

    question_add_text(question, "op", "review");
    question_add_text(question, "path", path);
    question_add(question, "new", new_text.data, new_text.size);
    if (old_text.exists)
        question_add(question, "old", old_text.data, old_text.size);
    int status = host_ask(question, &approved);
    if (status < 0)
        return status;
    new_text.size = approved.size; /* the history's question would overwrite the answer */
    memcpy(new_text.data, approved.data, approved.size);
    history_before_replacing(path, true);
    status = install(folder, strrchr(path, '/') + 1, model);
    history_after(status == 0);
    return status;
}

static long remove_source(const struct place *source)
{
    history_before_replacing(source->path, false);
    long outcome = outcome_of(unlinkat(source->folder, source->name, 0));
    history_after(outcome == 0);
    return outcome;
}

static long review_rename(const struct call *call, const struct change *change)
{
    const struct place *source = &change->source;
    struct question question = {0};
    int status = read_entry(source->folder, source->name, &new_text);

    read_old(change->place.folder, change->place.name, &status);
    question_add_text(&question, "from", source->path);
    question_add_caller(&question, call);
    if (status == 0)
        status = review(&question, change->place.folder, change->place.path, &source->status);
    bool is_same = strcmp(source->path, change->place.path) == 0;
    return status < 0 || is_same ? status : remove_source(source);
}

/* Nobody else can hear of a failure by now. */
static void report_loss(const struct draft *draft, const char *path, int status)
{
    struct question question = {0};

    question_add_text(&question, "op", "lost");
    question_add_text(&question, "path", path);
    question_add_text(&question, "caller", draft->caller);
    question_add(&question, "errno", &(int32_t){-status}, sizeof(int32_t));
    host_ask(&question, NULL);
}

/* The file may have changed while the draft was open, and that change is not to be undone. */
static int bring_up_to_date(const struct draft *draft)
{
    int status = 0;
    uint64_t now = read_old(draft->folder, draft->name, &status);

    if (status < 0 || !draft->appends)
        return status < 0 ? status : now == draft->base ? 0 : -ESTALE;
    size_t added = new_text.size - min_size(draft->kept, new_text.size);
    if (old_text.size + added > LONGEST_ANSWER)
        return -EFBIG;
    memmove(new_text.data + old_text.size, new_text.data + new_text.size - added, added);
    memcpy(new_text.data, old_text.data, old_text.size);
    new_text.size = old_text.size + added;
    return 0;
}

/* Its folder may have been moved, or be gone, as the file would then be. */
static bool find_path(const struct draft *draft, char path[LONGEST_PATH])
{
    long length = real_path_of(draft->folder, path, LONGEST_PATH - sizeof draft->name - 1);
    struct stat folder;

    stpcpy(stpcpy(path + (length < 0 ? 0 : length), "/"), draft->name);
    return length > 0 && fstat(draft->folder, &folder) == 0 && folder.st_nlink > 0;
}

static void settle(struct draft *draft, bool is_final)
{
    static char path[LONGEST_PATH];
    struct question question = {0};
    struct stat model = {0};
    int status = read_whole(draft->memory, &new_text);
    size_t size = new_text.size;

    fstat(draft->memory, &model);
    uint64_t hash = hash_of(&new_text, model.st_mode);
    bool is_unwritten = !is_final && size == 0; /* a shell closes the first descriptor before */
    if (hash == draft->installed || is_unwritten || !find_path(draft, path))
        return;
    question_add_text(&question, "caller", draft->caller);
    if (!is_final)
        question_add_text(&question, "is_early", "");
    if (status == 0)
        status = bring_up_to_date(draft);
    if (status == 0)
        status = review(&question, draft->folder, path, &model);
    if (status < 0 && is_final)
        report_loss(draft, path, status);
    if (status < 0)
        return;
    draft->installed = hash;
    draft->kept = size;
    draft->base = read_old(draft->folder, draft->name, &status);
}

static void discard(struct draft *draft)
{
    fd_close(&draft->memory);
    fd_close(&draft->folder);
    draft->is_open = false;
    draft_count--;
}

bool review_has_drafts(void)
{
    return draft_count > 0;
}

/* The command's open file holds a lock for as long as it lives. */
bool review_drafts(bool all)
{
    for (struct draft *draft = drafts; draft_count > 0 && draft < drafts + MOST_DRAFTS; draft++) {
        if (draft->is_open && (all || flock(draft->memory, LOCK_EX | LOCK_NB) == 0)) {
            settle(draft, true);
            discard(draft);
        }
    }
    return draft_count > 0;
}

static bool stat_draft_fd(const struct call *call, struct stat *status)
{
    char path[48];

    (void)snprintf(path, sizeof path, "%d/fd/%d", call->thread, DRAFT_FD);
    return stat(path, status) == 0;
}

/* Its writer may read the file next, which is not seen. */
long handle_close(const struct call *call)
{
    struct stat closed;
    struct stat memory;

    for (struct draft *draft = drafts; draft < drafts + MOST_DRAFTS; draft++) {
        if (draft->is_open && stat_draft_fd(call, &closed) && fstat(draft->memory, &memory) == 0 &&
            closed.st_ino == memory.st_ino && closed.st_dev == memory.st_dev)
            settle(draft, false);
    }
    return GO_ON;
}

static int fill(struct draft *draft, const struct change *change)
{
    const struct place *place = &change->place;
    int status = 0;

    if (faccessat(place->folder, place->status.st_mode ? place->name : ".", W_OK, 0) < 0)
        return -errno;
    draft->base = read_old(place->folder, place->name, &status);
    draft->appends = change->flags & O_APPEND && !(change->flags & O_TRUNC);
    draft->kept = change->flags & O_TRUNC ? 0 : old_text.size;
    return status < 0 ? status
                      : (int)outcome_of(write_all(draft->memory, old_text.data, draft->kept));
}

static long hand_over(const struct call *call, const struct draft *draft,
                      const struct change *change)
{
    int flags = (change->flags & (O_ACCMODE | O_APPEND)) | O_CLOEXEC;
    SCOPED int theirs = open(own_link(draft->memory).path, flags);
    mode_t mode = change->place.status.st_mode;
    mode_t mask = umask(0);
    struct stat taken;

    umask(mask);
    mode = mode ? mode : (mode_t)change->values[0] & ~mask;
    if (theirs < 0 || flock(theirs, LOCK_SH) < 0 || fchmod(theirs, mode & ALLPERMS) < 0)
        return -errno;
    bool closes = change->flags & O_CLOEXEC;
    if (!stat_draft_fd(call, &taken) &&
        call_answer_with(call, theirs, closes, DRAFT_FD) == ANSWERED)
        return ANSWERED;
    return call_answer_with(call, theirs, closes, -1);
}

static long open_draft(const struct call *call, struct change *change)
{
    struct draft *draft = drafts;
    char caller[32];

    if (draft_count == MOST_DRAFTS)
        return -ENFILE;
    while (draft->is_open)
        draft++;
    *draft = (struct draft){.is_open = true, .memory = memfd_create("draft", MFD_CLOEXEC)};
    draft_count++;
    long outcome = draft->memory < 0 ? -errno : fill(draft, change);
    draft->folder = fd_take(&change->place.folder);
    stpcpy(draft->name, change->place.name);
    (void)snprintf(caller, sizeof caller, "%d/cmdline", call->thread);
    read_control(AT_FDCWD, caller, draft->caller, sizeof draft->caller);
    if (outcome == 0)
        outcome = hand_over(call, draft, change);
    if (outcome != ANSWERED)
        discard(draft);
    return outcome;
}

static long try_folders(const struct call *call, void *data)
{
    const struct change *change = data;
    const int flags = O_TMPFILE | O_WRONLY | O_CLOEXEC;
    SCOPED int here = openat(change->place.folder, ".", flags, 0);
    SCOPED int there = change->action == RENAME ? openat(change->source.folder, ".", flags, 0) : -1;

    (void)call;
    return here < 0 || (change->action == RENAME && there < 0) ? -EACCES : 0;
}

long review_change(const struct call *call, struct change *change)
{
    if (change->place.folder < 0 || (change->action != OPEN && change->action != RENAME))
        return -EACCES;
    long status = helper_is_needed(call) ? helper_run(call, try_folders, change) : 0;
    if (status < 0)
        return status;
    return change->action == OPEN ? open_draft(call, change) : review_rename(call, change);
}
