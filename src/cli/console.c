#include "cli/console.h"

#include "base/fd.h"
#include "base/proc.h"
#include "base/util.h"
#include "binding/binding.h"
#include "cli/job.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#define RAW_MODE "luaexec.raw_mode"

struct raw_mode {
    bool active;
    struct termios before;
};

/* A signal that the caller had ignored, as nohup does, stays ignored. */
static int catch_signals(lua_State *L)
{
    sigset_t wanted;

    sigemptyset(&wanted);
    for (int i = lua_gettop(L); i > 0; i--) {
        int number = (int)luaL_checkinteger(L, i);
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&wanted, number);
    }
    int *fd = push_descriptor(L);
    *fd = signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK);
    if (*fd < 0 || sigprocmask(SIG_BLOCK, &wanted, NULL) < 0)
        return push_errno(L, "listen for", "signals");
    return 1;
}

/*
 * With no command left to pass them to, signals end luaexec as they would any program. One that has
 * come already was meant for the request, and must not cost the caller its result.
 */
static int release_signals(lua_State *L)
{
    sigset_t caught;
    sigset_t none;

    (void)L;
    sigprocmask(SIG_BLOCK, NULL, &caught);
    while (sigtimedwait(&caught, NULL, &(struct timespec){0}) > 0)
        continue;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    return 0;
}

static int interrupt(lua_State *L)
{
    kill(lua_toboolean(L, 1) ? 0 : getpid(), SIGINT);
    return 0;
}

/* Stops luaexec's job, as Ctrl-Z would, and returns when that goes on. */
static int suspend(lua_State *L)
{
    (void)L;
    kill(0, SIGTSTP);
    return 0;
}

/*
 * A non-blocking twin of a standard stream. Setting the flag on the stream itself would change it
 * for every other process that shares it.
 */
static int reopen(lua_State *L)
{
    int stream = (int)luaL_checkinteger(L, 1);
    int mode = stream == STDIN_FILENO ? O_RDONLY : O_WRONLY;
    const char *path = lua_pushfstring(L, "/proc/self/fd/%d", stream);
    int *fd = push_descriptor(L);
    struct stat status;
    unsigned pty_number;

    /* Reopening a terminal's master side would make a new terminal. */
    bool is_terminal = isatty(stream) && ioctl(stream, TIOCGPTN, &pty_number) < 0;
    if (is_terminal || (fstat(stream, &status) == 0 && S_ISFIFO(status.st_mode)))
        *fd = open(path, mode | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (*fd < 0)
        lua_pushinteger(L, stream);
    return 1;
}

/* A background job that touched the terminal's modes would be stopped. */
static int in_foreground(lua_State *L)
{
    lua_pushboolean(L, tcgetpgrp(check_descriptor(L, 1)) == getpgrp());
    return 1;
}

static int window_size(lua_State *L)
{
    struct winsize size;

    if (ioctl(check_descriptor(L, 1), TIOCGWINSZ, &size) < 0)
        return 0;
    lua_pushinteger(L, size.ws_row);
    lua_pushinteger(L, size.ws_col);
    return 2;
}

static int copy_window_size(lua_State *L)
{
    struct winsize size;

    if (ioctl(check_descriptor(L, 1), TIOCGWINSZ, &size) < 0)
        return 0;
    size.ws_col -= (unsigned short)luaL_optinteger(L, 3, 0);
    ioctl(check_descriptor(L, 2), TIOCSWINSZ, &size);
    return 0;
}

static bool same_modes(const struct termios *a, const struct termios *b)
{
    return a->c_iflag == b->c_iflag && a->c_oflag == b->c_oflag && a->c_cflag == b->c_cflag &&
           a->c_lflag == b->c_lflag && memcmp(a->c_cc, b->c_cc, sizeof a->c_cc) == 0;
}

static int enter_raw_mode(lua_State *L)
{
    struct raw_mode *mode = push_object(L, RAW_MODE, sizeof *mode);

    if (tcgetattr(STDIN_FILENO, &mode->before) < 0)
        return push_errno(L, "read", "the terminal's modes");
    struct termios raw = mode->before;
    cfmakeraw(&raw);
    if (tcsetattr(STDIN_FILENO, TCSADRAIN, &raw) < 0)
        return push_errno(L, "set", "the terminal's modes");
    /* Whoever made it raw before, such as another luaexec, puts it back, and may end first. */
    mode->active = !same_modes(&raw, &mode->before);
    lua_pushboolean(L, (mode->before.c_lflag & ICANON) != 0);
    return 2;
}

static int leave_raw_mode(lua_State *L)
{
    struct raw_mode *mode = luaL_checkudata(L, 1, RAW_MODE);

    if (mode->active)
        tcsetattr(STDIN_FILENO, TCSADRAIN, &mode->before);
    mode->active = false;
    return 0;
}

/* What luaexec has opened itself closes on exec. */
static void drop_if_inherited(void *nothing, pid_t fd)
{
    if (fcntl(fd, F_GETFD) == 0)
        dup2(*(int *)nothing, fd);
}

/* Ends this process with a status, and goes on in a copy that holds nothing of the caller's. */
static int detach(lua_State *L)
{
    int status = (int)luaL_checkinteger(L, 1);
    pid_t pid = fork();

    if (pid > 0)
        _exit(status);
    if (pid < 0)
        return push_errno(L, "start", "a process for the background");
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    int open_files = open("/proc/self/fd", O_PATH | O_CLOEXEC);
    setsid();
    prctl(PR_SET_NAME, "luaexec-job");
    proc_retitle("luaexec background"); /* or a search for the job would find this too */
    dup2(nothing, STDIN_FILENO);
    proc_for_each(open_files, drop_if_inherited, &nothing);
    fd_close(&open_files);
    fd_close(&nothing);
    lua_pushboolean(L, true);
    return 1;
}

/* Those that end a process by default, and that another process has any reason to send. */
static int fatal_signals(lua_State *L)
{
    static const int signals[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
                                  SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU};

    for (size_t i = 0; i < LENGTH(signals); i++)
        lua_pushinteger(L, signals[i]);
    return LENGTH(signals);
}

int open_console(lua_State *L)
{
    static const luaL_Reg methods[] = {{"__close", leave_raw_mode}, {NULL, NULL}};
    static const luaL_Reg functions[] = {
        {"catch_signals", catch_signals},
        {"fatal_signals", fatal_signals},
        {"release_signals", release_signals},
        {"interrupt", interrupt},
        {"suspend", suspend},
        {"lead_job", lead_job},
        {"detach", detach},
        {"reopen", reopen},
        {"in_foreground", in_foreground},
        {"window_size", window_size},
        {"copy_window_size", copy_window_size},
        {"enter_raw_mode", enter_raw_mode},
        {NULL, NULL},
    };

    define_class(L, RAW_MODE, methods);
    luaL_newlib(L, functions);
    return 1;
}
