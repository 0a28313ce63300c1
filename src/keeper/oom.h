/* Makes a command the first that the kernel kills when memory runs out. */
#ifndef LUAEXEC_KEEPER_OOM_H
#define LUAEXEC_KEEPER_OOM_H

/* The caller's own standing, which its children inherit. Without /proc it cannot be changed. */
struct oom_score {
    int file;
    char usual[8];
};

/* Has to come before the caller is made unreadable, which gives the file to root. */
void oom_score_open(struct oom_score *score);

void oom_score_raise(const struct oom_score *score);

/* Puts the usual score back, and closes the file. */
void oom_score_restore(struct oom_score *score);

#endif
