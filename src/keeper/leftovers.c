#include "keeper/leftovers.h"

#include "base/descendants.h"
#include "base/fd.h"

#include <string.h>
#include <unistd.h>

struct search {
    struct leftovers *found;
    pid_t parent;
};

static void read_line(const struct descendant *process, char *line, size_t capacity)
{
    ssize_t size = read_control(process->folder, "cmdline", line, capacity);

    if (size <= 0) /* it is in the middle of an exec */
        stpcpy(line, process->status.name);
    for (ssize_t i = 0; i < size - 1; i++) {
        if (line[i] == '\0')
            line[i] = ' ';
    }
}

/* The supervisor's helpers have its name. */
static void note(const struct descendant *process, void *context)
{
    const struct search *search = context;
    struct leftovers *found = search->found;

    if (process->status.parent != search->parent || process->status.state == 'Z' ||
        strcmp(process->status.name, "supervisor") == 0)
        return;
    if (found->count < MOST_LEFTOVERS)
        read_line(process, found->lines[found->count], sizeof found->lines[0]);
    found->count++;
}

void leftovers_find(struct leftovers *found, pid_t supervisor)
{
    memset(found, 0, sizeof *found);
    descendants_visit(note, &(struct search){found, supervisor ? supervisor : getpid()});
}
