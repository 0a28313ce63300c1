#include "history/journal.h"

#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

struct note note_of(enum note_kind kind, uint64_t serial, const struct stat *status)
{
    return (struct note){
        .kind = (uint8_t)kind,
        .serial = serial,
        .mode = status->st_mode,
        .links = (uint32_t)status->st_nlink,
        .device = status->st_dev,
        .inode = status->st_ino,
        .size = status->st_size,
        .modified = file_time(status->st_mtim.tv_sec, status->st_mtim.tv_nsec),
    };
}

void journal_spoil(int journal)
{
    fchmod(journal, S_IRUSR);
}

/* In one call, since a request may have several recorders. */
static bool append(int journal, const struct iovec *parts, int count)
{
    size_t size = 0;

    for (int i = 0; i < count; i++)
        size += parts[i].iov_len;
    if (writev(journal, parts, count) == (ssize_t)size)
        return true;
    journal_spoil(journal);
    return false;
}

bool journal_add(int journal, struct note note, const char *path, struct span text)
{
    note.path_size = (uint32_t)strlen(path);
    note.text_size = (uint16_t)text.size;
    const struct iovec parts[] = {
        {&note, sizeof note}, {(void *)path, note.path_size}, {(void *)text.data, text.size}};

    return append(journal, parts, LENGTH(parts));
}

bool journal_add_plain(int journal, const struct note *notes, size_t count)
{
    return count == 0 || append(journal, &(struct iovec){(void *)notes, count * sizeof *notes}, 1);
}

void journal_touch(int journal)
{
    (void)futimens(journal, NULL);
}
