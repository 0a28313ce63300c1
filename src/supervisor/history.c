#include "supervisor/history.h"

#include "base/fd.h"
#include "history/recorder.h"
#include "supervisor/commands.h"
#include "supervisor/guard.h"
#include "supervisor/host.h"
#include "supervisor/judge.h"
#include "supervisor/summed.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>

/* How soon a file that has been written is looked at, and then how often while it is open. */
enum { FIRST_LOOK_MS = 10, NEXT_LOOK_MS = 100 };

/* The descriptors of a recording, in the order of lua/luaexec/workspace/history/recording.lua. */
enum { JOURNAL, KEPT, WORKSPACE, TETHER, LENT_COUNT };

static struct {
    const struct terms *terms;
    struct fd_list lent; /* empty until the first change */
    bool is_refused;
    struct recorder recorder;
    int64_t next_look;
    uint64_t questions;  /* their count at the last change */
    uint64_t serial;     /* before the change in hand */
    const char *watched; /* what that change writes to */
    bool is_new;
} history;

void history_start(const struct terms *terms)
{
    history.terms = terms;
}

int history_tether(void)
{
    return history.lent.count > 0 ? history.lent.fds[TETHER] : -1;
}

void history_end(void)
{
    recorder_settle(&history.recorder);
    recorder_close(&history.recorder);
    summed_forget_all();
    fd_list_close(&history.lent);
}

/* luaexec knows if it gives none, and says so in the result. */
static void begin_recording(void)
{
    struct question question = {0};
    struct span answer = {0};
    const int *fds = history.lent.fds;
    int64_t terms[2];

    question_add_text(&question, "op", "record");
    commands_add_owner(&question);
    host_ask_for_fds(&question, &answer, &history.lent);
    history.is_refused = history.lent.count != LENT_COUNT || answer.size != sizeof terms;
    if (history.is_refused) {
        fd_list_close(&history.lent);
        return;
    }
    memcpy(terms, answer.data, sizeof terms);
    recorder_open(&history.recorder, (struct recording){fds[JOURNAL], fds[KEPT], fds[WORKSPACE],
                                                        terms[0], (uint64_t)terms[1]});
    history.serial = history.recorder.serial;
}

/* After a question, the main loop's last look at the tether may be too old. */
static void begin_change(void)
{
    bool may_be_pulled = history.lent.count > 0 && history.questions != host_question_count();

    if (may_be_pulled && poll(&(struct pollfd){history_tether(), POLLIN, 0}, 1, 0) > 0)
        history_end();
    history.questions = host_question_count();
    history.serial = history.recorder.serial;
    history.watched = NULL;
}

/* For a path outside the workspace. A change has two paths at most. */
static const char *climb_to(const char *path, const char *workspace)
{
    static char rooms[2][LONGEST_PATH + 2 * PATH_MAX];
    static bool turn;
    char *room = rooms[turn = !turn];
    char *end = room;
    size_t shared = 0;

    for (size_t i = 0; workspace[i] && (workspace[i] == path[i] || !path[i]); i++) {
        shared = workspace[i] == '/' ? i : shared;
        if (!path[i])
            break;
    }
    for (const char *slash = workspace + shared; slash; slash = strchr(slash + 1, '/'))
        end = stpcpy(end, end == room ? ".." : "/..");
    stpcpy(end, path + shared);
    return room;
}

/* The path as the journal has it, or NULL if changes there are not recorded. */
static const char *recorded(const char *path)
{
    const struct terms *terms = history.terms;

    if (history.is_refused || !terms->workspace)
        return NULL;
    bool is_inside = path_is_within(path, terms->workspace);
    const struct tree *tree = tree_of(terms, path);
    if (!tree || tree->kind != TREE_GUARDED ||
        !(is_inside || (terms->git_folder && path_is_within(path, terms->git_folder))))
        return NULL;
    if (commands_change_hands())
        history_end();
    if (history.lent.count == 0)
        begin_recording();
    if (history.is_refused || !is_inside)
        return history.is_refused ? NULL : climb_to(path, terms->workspace);
    const char *rest = path + strlen(terms->workspace);
    rest = *rest == '/' ? rest + 1 : *rest ? rest : ".";
    return summed_holds(&history.recorder, rest) ? NULL : rest;
}

static void note(enum note_kind kind, const char *path, const struct place *place)
{
    recorder_note(&history.recorder, kind, (struct sighting){path, &place->status, NULL});
}

static void note_arrival(const char *path)
{
    static const struct stat nothing;

    recorder_note(&history.recorder, NOTE_ARRIVE, (struct sighting){path, &nothing, NULL});
}

/* The kernel's name for an open file that has lost the name by which it was opened. */
static bool is_unlinked(const struct place *place)
{
    const char *last = strrchr(place->path, ' ');

    return place->folder < 0 && last && strcmp(last, " (deleted)") == 0;
}

/* If such a file still has a link, that may be the history's own. */
static void note_unlinked(const struct place *place)
{
    struct own_link link = own_link(place->file);

    if (place->status.st_nlink > 0)
        recorder_note(&history.recorder, NOTE_WRITE,
                      (struct sighting){"", &place->status, link.path});
}

static void note_file(enum note_kind kind, const char *path, const struct place *place)
{
    mode_t found = place->status.st_mode;

    if (!found || S_ISREG(found)) {
        note(kind, path, place);
        history.watched = path;
        history.is_new = !found;
    }
}

static void note_write(const struct change *change, const char *path)
{
    int flags = change->flags & (O_ACCMODE | O_APPEND | O_TRUNC);
    bool is_open = change->action == OPEN;

    if (is_open && flags == O_RDONLY && change->place.status.st_mode)
        return;
    /* With the right to read, it could be mapped. */
    bool appends = is_open && flags == (O_WRONLY | O_APPEND);
    note_file(appends ? NOTE_APPEND : NOTE_WRITE, path, &change->place);
}

/* For a rename with only one end where changes are recorded. */
static void note_crossing(const char *path, bool leaves, bool arrives)
{
    if (!path)
        return;
    recorder_note_tree(&history.recorder, path, leaves);
    if (arrives)
        note_arrival(path);
}

static void note_rename(const struct change *change, const char *to)
{
    const struct place *source = &change->source;
    const struct stat *replaced = &change->place.status;
    const char *from = recorded(source->path);
    bool swaps = change->flags & RENAME_EXCHANGE;

    if (replaced->st_ino == source->status.st_ino && replaced->st_dev == source->status.st_dev)
        return; /* the kernel does nothing */
    if (!from || !to) {
        note_crossing(from, true, swaps);
        note_crossing(to, swaps, true);
    } else {
        note(swaps ? NOTE_SEE : NOTE_REMOVE, to, &change->place);
        note(swaps ? NOTE_EXCHANGE : NOTE_MOVE, from, source);
    }
    if (to && S_ISDIR(source->status.st_mode))
        summed_exempt(to);
    if (from && swaps)
        summed_exempt(from);
    else if (from && S_ISDIR(source->status.st_mode))
        summed_forget(from);
}

static void note_link(const struct change *change, const char *to)
{
    const char *from = is_unlinked(&change->source) ? NULL : recorded(change->source.path);

    if (from) /* under a name that is not recorded, it could change unseen */
        note(to ? NOTE_SEE : NOTE_WRITE, from, &change->source);
    if (to)
        note(NOTE_CREATE, to, &change->place);
}

/* Whatever unpacks or copies files sets the mode and the times of each while it has it open. */
static bool is_noted_at_close(const struct place *place)
{
    return place->status.st_nlink == 1 && recorder_watches_new(&history.recorder, &place->status);
}

static void note_change(const struct change *change, const char *path)
{
    const struct place *place = &change->place;

    if (change->action == OPEN || change->action == TRUNCATE) {
        note_write(change, path);
    } else if (change->action == SET_TIMES) {
        if (!is_noted_at_close(place))
            note_file(NOTE_REDATE, path, place);
    } else if (change->action == SET_MODE || change->action == SET_XATTR) {
        if (!is_noted_at_close(place)) /* an ACL sets the mode too */
            note(NOTE_SEE, path, place);
    } else if (change->action == REMOVE) {
        note(NOTE_REMOVE, path, place);
        if (S_ISDIR(place->status.st_mode))
            summed_forget(path);
    } else if (change_is_of_entry(change)) {
        note(NOTE_CREATE, path, place);
    }
}

void history_before(const struct change *change)
{
    bool writes = change->action == TRUNCATE || (change->action == OPEN && change_writes(change));

    begin_change();
    if (change->action == OPEN && !writes)
        return;
    const char *path = recorded(change->place.path);
    if (change->action == RENAME)
        note_rename(change, path);
    else if (change->action == MAKE_LINK)
        note_link(change, path);
    else if (path && !is_unlinked(&change->place))
        note_change(change, path);
    else if (path && writes)
        note_unlinked(&change->place);
}

void history_before_creating(const struct place *place)
{
    begin_change();
    const char *path = recorded(place->path);
    if (path)
        note(NOTE_CREATE, path, place);
}

void history_before_replacing(const char *path, bool arrives)
{
    begin_change();
    note_crossing(recorded(path), false, arrives);
}

void history_after(bool is_made)
{
    int64_t soon = now_ns() + FIRST_LOOK_MS * MILLISECOND;

    if (history.lent.count == 0)
        return;
    if (!is_made) {
        recorder_cancel(&history.recorder, history.serial);
    } else if (history.watched) {
        if (history.recorder.watched_count == 0 || soon < history.next_look)
            history.next_look = soon;
        recorder_watch(&history.recorder, history.watched, history.is_new);
    }
}

long handle_shortening(const struct call *call)
{
    struct stat status;
    char link[48];

    (void)snprintf(link, sizeof link, "%d/fd/%d", call->thread, (int)call->arguments[0]);
    if (history.lent.count > 0 && stat(link, &status) == 0 &&
        recorder_lacks(&history.recorder, &status))
        recorder_note(&history.recorder, NOTE_WRITE, (struct sighting){"", &status, link});
    return GO_ON;
}

int history_tend(void)
{
    if (history.recorder.watched_count == 0)
        return -1;
    if (now_ns() >= history.next_look) {
        recorder_settle(&history.recorder);
        if (history.recorder.watched_count > 0)
            journal_touch(history.recorder.to.journal);
        history.next_look = now_ns() + NEXT_LOOK_MS * MILLISECOND;
    }
    int64_t left = history.next_look - now_ns();
    return left > 0 ? (int)(left / MILLISECOND) + 1 : 0;
}
