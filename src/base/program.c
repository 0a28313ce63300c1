#include "base/program.h"

#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>

/* Writing past the host's limit would send it SIGXFSZ. */
static int check_file_size_limit(size_t size)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_FSIZE, &limit) < 0 || limit.rlim_cur >= size)
        return 0;
    errno = EFBIG;
    return -1;
}

int program_in_memory(const void *image, size_t size, const char *name, struct error *err)
{
    /* F_SEAL_WRITE waits for the kernel to let go of the new pages, and at times gives up. */
    const int seals = F_SEAL_FUTURE_WRITE | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL;
    SCOPED int fd = open_program_in_memory();

    if (fd < 0)
        return fail(err, "make an executable memfd%s",
                    errno == EACCES ? " (see vm.memfd_noexec)" : "");
    if (check_file_size_limit(size) < 0 || write_all(fd, image, size) < 0 ||
        fcntl(fd, F_ADD_SEALS, seals) < 0)
        return fail(err, "copy %s to a memfd", name);
    return fd_take(&fd);
}
