-- Those that every command may use. src/sandbox/stage.c puts them in its /dev.
return { "/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty" }
