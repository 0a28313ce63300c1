#include "base/copy.h"

#include <errno.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <unistd.h>

/* A file that has become shorter meanwhile ends the copy. */
static int copy_range(int from, int to, off_t start, off_t end)
{
    ssize_t count = lseek(to, start, SEEK_SET) < 0 ? -1 : 1;

    while (count > 0 && start < end)
        count = sendfile(to, from, &start, (size_t)(end - start));
    return count < 0 ? -1 : 0;
}

int copy_contents(int from, int to, off_t size)
{
    off_t end = ioctl(to, FICLONE, from) == 0 ? size : 0;

    while (end < size) {
        off_t start = lseek(from, end, SEEK_DATA);
        if (start < 0 && errno == ENXIO)
            break;
        end = start < 0 ? -1 : lseek(from, start, SEEK_HOLE);
        if (end < 0 || copy_range(from, to, start, end < size ? end : size) < 0)
            return -1;
    }
    return ftruncate(to, size);
}
