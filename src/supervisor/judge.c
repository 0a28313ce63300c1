#include "supervisor/judge.h"

#include "supervisor/guard.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum { MOST_HITS = 1024 };

/* One path of a change. */
struct subject {
    const char *operation; /* as lua/luaexec/supervisor/changes.lua lists them */
    const struct place *place;
    mode_t type;
    const char *from;
    const char *target;
    size_t hit_count;
    uint32_t *hits; /* the guards that it touches, counted from 1 */
};

static uint32_t hit_room[MOST_HITS];

/* The host has allowed a change outside the writable trees, and wants to hear when it is made. */
static bool owes_report;

/* The host will check some git folders when the command ends, and has to know where they go. */
static bool has_touched_git;

const struct tree *tree_of(const struct terms *terms, const char *path)
{
    const struct tree *innermost = NULL;

    FOR_EACH_RECORD (const struct tree, tree, &terms->trees, LAYOUT_TREE) {
        if (path_is_within(path, tree->path) &&
            (!innermost || strlen(tree->path) > strlen(innermost->path)))
            innermost = tree;
    }
    return innermost;
}

static bool is_guarded(const struct terms *terms, const char *path)
{
    const struct tree *tree = tree_of(terms, path);

    return tree && tree->kind == TREE_GUARDED;
}

bool is_hidden(const struct terms *terms, const char *path)
{
    FOR_EACH_RECORD (const struct guard, guard, &terms->guards, LAYOUT_GUARD) {
        if (guard->hides && guard_match(guard, path).matches)
            return is_guarded(terms, path);
    }
    return false;
}

static const char *type_name(mode_t mode)
{
    return S_ISREG(mode) ? "file" : S_ISDIR(mode) ? "directory" : S_ISLNK(mode) ? "link" : "other";
}

static int ask(const struct call *call, const struct subject *subject, bool is_outside)
{
    struct question question = {0};

    question_add_text(&question, "op", subject->operation);
    question_add_text(&question, "path", subject->place->path);
    question_add(&question, "guards", subject->hits, subject->hit_count * sizeof *subject->hits);
    if (subject->type)
        question_add_text(&question, "type", type_name(subject->type));
    if (subject->from)
        question_add_text(&question, "from", subject->from);
    if (subject->target)
        question_add_text(&question, "target", subject->target);
    if (is_outside)
        question_add_text(&question, "is_outside", "");
    question_add_caller(&question, call);
    return host_ask(&question, NULL);
}

static bool add_hit(struct subject *subject, uint32_t number)
{
    subject->hits = hit_room;
    if (subject->hit_count == MOST_HITS)
        return false;
    subject->hits[subject->hit_count++] = number;
    return true;
}

/* A link on the way to a guarded path would make that path mean a file that is not guarded. */
static int judge(const struct call *call, struct subject subject)
{
    const char *path = subject.place->path;
    const struct tree *tree = tree_of(call->terms, path);
    uint32_t number = 0;

    if (strstr(path, "/" FRESH_PREFIX) && strcmp(subject.operation, "remove") != 0)
        return -EACCES;
    if (!tree || tree->kind == TREE_DIRECT) {
        int verdict = ask(call, &subject, true);
        owes_report |= verdict == ALLOW;
        return verdict;
    }
    if (tree->kind == TREE_FREE)
        return ALLOW;
    const struct initials initials = initials_of(path, tree->path);
    FOR_EACH_RECORD (const struct guard, guard, &call->terms->guards, LAYOUT_GUARD) {
        number++;
        if (guard_misses(guard, initials))
            continue;
        struct match match = guard_match(guard, path);
        if ((match.matches || (match.leads && subject.target)) && !add_hit(&subject, number))
            return -EACCES;
        has_touched_git |= match.matches && !guard->is_fixed;
    }
    return subject.hit_count > 0 ? ask(call, &subject, false) : ALLOW;
}

static struct match match_in(const struct terms *terms, const struct guard *guard,
                             const struct place *place)
{
    return is_guarded(terms, place->path) ? guard_match(guard, place->path) : (struct match){0};
}

/* A workspace can be mounted in the sandbox's /tmp, and has to keep its path. */
static bool holds_a_guarded_tree(const struct terms *terms, const char *path)
{
    FOR_EACH_RECORD (const struct tree, tree, &terms->trees, LAYOUT_TREE) {
        if (tree->kind == TREE_GUARDED && path_is_within(tree->path, path))
            return !is_guarded(terms, path);
    }
    return false;
}

/*
 * What is below a folder changes its path with it. Nobody can look through a folder and move it in
 * one step, so one that could bring a match gets EXDEV, upon which programs copy it file by file.
 * Where the match is certain to be refused, so does a file, which could be swapped for a folder.
 */
static int judge_contents(const struct call *call, const struct place *from, const struct place *to)
{
    struct subject taken = {"move_above", from, from->status.st_mode, NULL, NULL, 0, NULL};
    bool is_folder = S_ISDIR(from->status.st_mode);
    bool could_bring = false;
    uint32_t number = 0;

    if (holds_a_guarded_tree(call->terms, from->path))
        return -EBUSY;
    FOR_EACH_RECORD (const struct guard, guard, &call->terms->guards, LAYOUT_GUARD) {
        number++;
        if (!is_folder && !(guard->is_fixed && guard_match(guard, to->path).leads))
            continue;
        struct match before = match_in(call->terms, guard, from);
        struct match after = match_in(call->terms, guard, to);
        could_bring |= match_exceeds(after, before);
        bool could_take = is_folder && guard->is_fixed && (before.is_above || before.ahead != 0);
        if (could_take && !add_hit(&taken, number))
            return -EBUSY;
    }
    int verdict = taken.hit_count > 0 ? ask(call, &taken, false) : ALLOW;
    if (verdict != ALLOW || could_bring)
        return verdict == ALLOW ? -EXDEV : verdict;
    const struct subject moving = {"moving", to, .from = from->path};
    return is_folder && has_touched_git ? ask(call, &moving, false) : ALLOW;
}

static const char *link_text(const struct place *place, char text[PATH_MAX])
{
    if (!S_ISLNK(place->status.st_mode))
        return NULL;
    ssize_t size = readlinkat(place->folder, place->name, text, PATH_MAX - 1);
    text[size < 0 ? 0 : size] = '\0';
    return text;
}

static int judge_move(const struct call *call, const struct place *from, const struct place *to,
                      bool stays)
{
    char text[PATH_MAX];
    mode_t type = from->status.st_mode;
    struct subject leaving = {stays ? "link_from" : "move_out", from, .type = type};
    struct subject arriving = {stays ? "link" : "move_in", to, .type = type, .from = from->path};

    arriving.target = link_text(from, text);
    int verdict = stays && from->status.st_nlink == 0 ? ALLOW : judge(call, leaving);
    if (verdict != ALLOW)
        return verdict < 0 ? verdict : -EACCES;
    verdict = judge(call, arriving);
    int contents = verdict < 0 ? verdict : judge_contents(call, from, to);
    return contents < 0 ? contents : verdict;
}

static int judge_rename(const struct call *call, const struct change *change)
{
    int verdict = judge_move(call, &change->source, &change->place, false);

    if (verdict < 0 || !(change->flags & RENAME_EXCHANGE))
        return verdict;
    int back = judge_move(call, &change->place, &change->source, false);
    return back < 0 ? back : verdict == ALLOW && back == ALLOW ? ALLOW : -EINVAL;
}

/* A pipe, a socket, a deleted file and one of the sandbox's own devices are nobody's files. */
static int judge_attributes(const struct call *call, const struct change *change)
{
    const struct place *place = &change->place;
    const struct tree *tree = tree_of(call->terms, place->path);
    bool is_times = change->action == SET_TIMES;

    if (place->path[0] != '/' || place->status.st_nlink == 0)
        return ALLOW;
    if (tree && tree->kind == TREE_DIRECT && (is_times || call->terms->options.has_mounts))
        return ALLOW;
    const char *operation = is_times ? "times" : "attributes";
    return judge(call, (struct subject){operation, place, .type = place->status.st_mode});
}

/* A file with no name yet needs only a writable tree, as the link that names it is judged. */
static int judge_unnamed(const struct call *call, const struct place *place)
{
    const struct tree *tree = tree_of(call->terms, place->path);
    struct subject subject = {"unnamed", place, .type = S_IFDIR};

    return tree && tree->kind != TREE_DIRECT ? ALLOW : ask(call, &subject, true);
}

int judge_change(const struct call *call, const struct change *change)
{
    const struct place *place = &change->place;
    mode_t found = place->status.st_mode;

    switch (change->action) {
    case OPEN:
    case TRUNCATE:
        if (change->action == OPEN && (change->flags & O_TMPFILE) == O_TMPFILE)
            return judge_unnamed(call, place);
        return judge(call, (struct subject){"write", place, .type = found});
    case MAKE_FOLDER:
        return judge(call, (struct subject){"mkdir", place, .type = S_IFDIR});
    case MAKE_NODE:
        return judge(call, (struct subject){"link", place, .type = S_IFIFO});
    case MAKE_SYMLINK:
        return judge(call, (struct subject){"link", place, S_IFLNK, .target = change->text});
    case MAKE_LINK:
        return judge_move(call, &change->source, place, true);
    case REMOVE:
        if (S_ISDIR(found) != (change->flags == AT_REMOVEDIR))
            return ALLOW; /* it fails by itself, and programs look at how */
        return judge(call, (struct subject){"remove", place, .type = found});
    case RENAME:
        return judge_rename(call, change);
    default:
        return judge_attributes(call, change);
    }
}

int judge_socket(const struct call *call, const struct place *place)
{
    return judge(call, (struct subject){"link", place, .type = S_IFSOCK});
}

void judge_note_read_only(const struct call *call, const struct place *place)
{
    ask(call, &(struct subject){"read_only", place, .type = 0}, true);
}

void judge_finish(const struct call *call, const struct place *place)
{
    if (owes_report)
        ask(call, &(struct subject){"done", place, .type = 0}, true);
    owes_report = false;
}
