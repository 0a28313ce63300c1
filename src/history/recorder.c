#include "history/recorder.h"

#include "base/copy.h"
#include "base/fd.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdalign.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { LARGE_LOG = 1 << 20, SAMPLE = 512, BLOCK = 4096, DEEPEST_TREE = 256 };

/*
 * A link takes no new block, but puts off the freeing of some. So links may hold several times the
 * room, and more for small files, until the request ends and shed.lua chooses what stays.
 */
enum { ROOMS_OF_LINKS = 6, SMALL_FILE = 256 << 10 };

/* Large copies leave one part in so many of the room to small ones. */
enum { RESERVE = 8 };

/* The last version of a file that the request has seen or made. */
struct file {
    bool is_known;
    bool is_open; /* so that any version is the request's */
    bool is_kept; /* or there is nothing to keep, or it is too late */
    int64_t size;
    struct timespec modified;
};

struct kept_name {
    char text[17];
};

static struct kept_name name_of(uint64_t serial)
{
    struct kept_name name;

    (void)snprintf(name.text, sizeof name.text, "%016" PRIx64, serial);
    return name;
}

static uint64_t key_of(const struct stat *status)
{
    return status->st_ino ^ hash_mix(0, status->st_dev);
}

static struct file *find_file(const struct recorder *self, const struct stat *status)
{
    struct file *file = map_find(&self->files, key_of(status));
    bool is_same = file && file->size == status->st_size &&
                   memcmp(&file->modified, &status->st_mtim, sizeof file->modified) == 0;

    return file && file->is_known && (file->is_open || is_same) ? file : NULL;
}

/* Without memory a file is merely kept twice. */
static struct file *add_file(struct recorder *self, const struct stat *status)
{
    static struct file forgotten;
    struct file *file = find_file(self, status);

    if (!file) {
        file = map_add(&self->files, key_of(status));
        file = file ? file : &forgotten;
        *file = (struct file){true, .size = status->st_size, .modified = status->st_mtim};
    }
    return file;
}

static int open_seen(const struct recorder *self, struct sighting seen)
{
    const int flags = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;

    return seen.link ? open(seen.link, flags)
                     : open_direct(self->to.workspace, seen.path, flags, 0);
}

static bool keep_by_link(struct recorder *self, const char *path)
{
    const char *slash = strrchr(path, '/');
    char above[PATH_MAX] = ".";

    if (slash && slash - path >= PATH_MAX)
        return false;
    if (slash)
        *(char *)mempcpy(above, path, (size_t)(slash - path)) = '\0';
    SCOPED int folder = open_direct(self->to.workspace, above, O_PATH, 0);
    if (linkat(folder, slash ? slash + 1 : path, self->to.kept, name_of(self->serial).text, 0) < 0)
        return false;
    self->linked = self->serial;
    return true;
}

static bool keep_by_copy(const struct recorder *self, struct sighting seen)
{
    const struct kept_name name = name_of(self->serial);
    SCOPED int from = open_seen(self, seen);
    SCOPED int to =
        from < 0 ? -1 : openat(self->to.kept, name.text, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

    if (to >= 0 && copy_contents(from, to, seen.status->st_size) == 0)
        return true;
    unlinkat(self->to.kept, name.text, 0);
    return false;
}

static enum keeping keep(struct recorder *self, struct sighting seen, bool may_link)
{
    int64_t blocks = seen.status->st_blocks * S_BLKSIZE;
    int64_t cost = blocks > BLOCK ? blocks : BLOCK;
    bool is_small = cost <= SMALL_FILE;
    int64_t room = self->to.room;

    if (seen.status->st_size == 0 || cost > room)
        return KEPT_NOTHING;
    may_link = may_link && (is_small || (self->bytes_linked + cost) / ROOMS_OF_LINKS <= room);
    if (may_link && keep_by_link(self, seen.path)) {
        self->bytes_linked += cost;
        return KEPT_LINK;
    }
    room -= is_small ? 0 : room / RESERVE;
    if (cost > room - self->bytes_copied || !keep_by_copy(self, seen))
        return KEPT_NOTHING;
    self->bytes_copied += cost;
    return KEPT_COPY;
}

/* NFS cannot remove a folder while a file that was in it is open. */
static void forget(struct recorder *self, struct file *file, uint64_t key)
{
    for (size_t i = 0; file->is_open && i < self->watched_count; i++) {
        if (self->watched[i].key == key) {
            close(self->watched[i].fd);
            self->watched[i] = self->watched[--self->watched_count];
        }
    }
    file->is_known = false;
}

/* A link is safe only once nothing can reach the file to write to it. */
static enum keeping keep_last_name(struct recorder *self, struct sighting seen)
{
    struct file *file = find_file(self, seen.status);

    if (!file)
        return keep(self, seen, true);
    forget(self, file, key_of(seen.status));
    return file->is_kept ? KEPT_NOTHING : keep(self, seen, !file->is_open);
}

static enum keeping keep_once(struct recorder *self, struct sighting seen)
{
    struct file *file = add_file(self, seen.status);
    bool is_kept = file->is_kept;

    file->is_kept = true;
    return is_kept ? KEPT_NOTHING : keep(self, seen, false);
}

static struct span read_ends(const struct recorder *self, struct sighting seen, char *room)
{
    SCOPED int fd = open_seen(self, seen);
    bool is_read = pread(fd, room, SAMPLE, 0) == SAMPLE &&
                   pread(fd, room + SAMPLE, SAMPLE, seen.status->st_size - SAMPLE) == SAMPLE;

    return (struct span){room, is_read ? 2 * SAMPLE : 0};
}

static struct span read_target(const struct recorder *self, const char *path, char *room)
{
    SCOPED int fd = open_direct(self->to.workspace, path, O_PATH, 0);
    ssize_t size = readlinkat(fd, "", room, PATH_MAX);

    return (struct span){room, size < 0 ? 0 : (size_t)size};
}

static void add_note(struct recorder *self, enum note_kind kind, struct sighting seen,
                     bool lives_on)
{
    const struct stat *status = seen.status;
    struct span text = {0};
    char room[PATH_MAX];

    if (self->has_failed)
        return;
    if (kind == NOTE_APPEND && (status->st_size < LARGE_LOG || !S_ISREG(status->st_mode)))
        kind = NOTE_WRITE;
    if (kind == NOTE_APPEND || kind == NOTE_REDATE)
        add_file(self, status);
    struct note note = note_of(kind, ++self->serial, status);
    if (S_ISLNK(status->st_mode))
        text = read_target(self, seen.path, room);
    else if (kind == NOTE_APPEND)
        text = read_ends(self, seen, room);
    else if (S_ISREG(status->st_mode) && kind == NOTE_REMOVE && status->st_nlink == 1 && !lives_on)
        note.keeping = (uint8_t)keep_last_name(self, seen);
    else if (S_ISREG(status->st_mode) && (kind == NOTE_REMOVE || kind == NOTE_WRITE))
        note.keeping = (uint8_t)keep_once(self, seen);
    self->has_failed = !journal_add(self->to.journal, note, seen.path, text);
}

void recorder_note(struct recorder *self, enum note_kind kind, struct sighting seen)
{
    add_note(self, kind, seen, false);
}

struct walk {
    struct recorder *recorder;
    bool lives_on;
    int depth;
    char path[PATH_MAX];
};

/* NOLINTBEGIN(misc-no-recursion): DEEPEST_TREE bounds it */
static bool note_tree(struct walk *walk, size_t length);

static bool note_entries(struct walk *walk, size_t length)
{
    SCOPED int folder =
        open_direct(walk->recorder->to.workspace, walk->path, O_RDONLY | O_DIRECTORY, 0);
    alignas(struct dirent64) char entries[2048];
    bool is_whole = walk->depth < DEEPEST_TREE && length + NAME_MAX + 1 < sizeof walk->path;
    ssize_t size = 0;

    walk->depth++;
    while (is_whole && (size = getdents64(folder, entries, sizeof entries)) > 0) {
        for (ssize_t at = 0; at < size;) {
            const struct dirent64 *entry = (const struct dirent64 *)(entries + at);
            at += entry->d_reclen;
            char *end = stpcpy(stpcpy(walk->path + length, "/"), entry->d_name);
            if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
                is_whole &= note_tree(walk, (size_t)(end - walk->path));
        }
    }
    walk->depth--;
    walk->path[length] = '\0';
    return is_whole && size == 0;
}

/* Returns whether it has seen everything. */
static bool note_tree(struct walk *walk, size_t length)
{
    int fd = open_direct(walk->recorder->to.workspace, walk->path, O_PATH, 0);
    struct stat status;
    bool is_there = fd >= 0 && fstat(fd, &status) == 0;

    fd_close(&fd);
    if (!is_there)
        return errno == ENOENT;
    bool is_whole = !S_ISDIR(status.st_mode) || note_entries(walk, length);
    add_note(walk->recorder, NOTE_REMOVE, (struct sighting){walk->path, &status, NULL},
             walk->lives_on);
    return is_whole;
}
/* NOLINTEND(misc-no-recursion) */

void recorder_note_tree(struct recorder *self, const char *path, bool lives_on)
{
    struct walk walk = {self, lives_on, 0, ""};
    size_t length = strlen(path);

    if (length < sizeof walk.path)
        memcpy(walk.path, path, length + 1);
    if (length >= sizeof walk.path || !note_tree(&walk, length))
        journal_spoil(self->to.journal);
}

void recorder_spare(struct recorder *self, const struct stat *status)
{
    add_file(self, status)->is_kept = true;
}

bool recorder_lacks(const struct recorder *self, const struct stat *status)
{
    const struct file *file = find_file(self, status);

    return file && !file->is_kept;
}

void recorder_cancel(struct recorder *self, uint64_t serial)
{
    struct note note = {NOTE_CANCEL, .serial = serial + 1};

    if (self->linked > serial)
        unlinkat(self->to.kept, name_of(self->linked).text, 0);
    if (self->serial > serial && !self->has_failed)
        self->has_failed = !journal_add_plain(self->to.journal, &note, 1);
}

/* A file that cannot be watched stays the request's to its end. */
void recorder_watch(struct recorder *self, const char *path, bool is_new)
{
    struct stat status;

    if (self->watched_count == MOST_WATCHED)
        recorder_settle(self);
    SCOPED int fd = open_seen(self, (struct sighting){path, NULL, NULL});
    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return;
    struct file *file = is_new ? NULL : map_find(&self->files, key_of(&status));
    file = file && file->is_known ? file : add_file(self, &status);
    if (!file->is_open && self->watched_count < MOST_WATCHED)
        self->watched[self->watched_count++] =
            (struct watched){fd_take(&fd), key_of(&status), self->serial, is_new};
    file->is_open = true;
    file->is_kept |= is_new;
}

bool recorder_watches_new(const struct recorder *self, const struct stat *status)
{
    const uint64_t key = key_of(status);

    for (size_t i = self->watched_count; i-- > 0;) {
        if (self->watched[i].key == key)
            return self->watched[i].is_new;
    }
    return false;
}

/* The kernel grants a lease only on a file that nobody has open or mapped for writing. */
void recorder_settle(struct recorder *self)
{
    struct note notes[MOST_WATCHED];
    size_t settled = 0;

    for (size_t i = self->watched_count; i-- > 0;) {
        struct watched *watched = &self->watched[i];
        struct file *file = map_find(&self->files, watched->key);
        struct stat status;
        bool is_closed = fcntl(watched->fd, F_SETLEASE, F_RDLCK) == 0;
        if (!is_closed && errno == EAGAIN)
            continue;
        if (is_closed && file && fstat(watched->fd, &status) == 0) {
            *file = (struct file){true, false, file->is_kept, status.st_size, status.st_mtim};
            notes[settled++] = note_of(NOTE_SETTLE, watched->serial, &status);
        }
        close(watched->fd);
        *watched = self->watched[--self->watched_count];
    }
    self->has_failed = self->has_failed || !journal_add_plain(self->to.journal, notes, settled);
}

void recorder_open(struct recorder *self, struct recording to)
{
    *self = (struct recorder){to, .serial = to.first_serial};
    self->files.value_size = sizeof(struct file);
}

void recorder_close(struct recorder *self)
{
    while (self->watched_count > 0)
        close(self->watched[--self->watched_count].fd);
    map_clear(&self->files);
}
