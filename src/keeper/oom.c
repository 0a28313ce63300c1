#include "keeper/oom.h"

#include "base/fd.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static void set_score(const struct oom_score *score, const char *text)
{
    if (score->file >= 0)
        (void)!pwrite(score->file, text, strlen(text), 0);
}

void oom_score_open(struct oom_score *score)
{
    *score = (struct oom_score){.file = open("/proc/self/oom_score_adj", O_RDWR | O_CLOEXEC)};
    if (score->file >= 0 && read(score->file, score->usual, sizeof score->usual - 1) <= 0)
        fd_close(&score->file);
}

void oom_score_raise(const struct oom_score *score)
{
    set_score(score, "1000");
}

void oom_score_restore(struct oom_score *score)
{
    set_score(score, score->usual);
    fd_close(&score->file);
}
