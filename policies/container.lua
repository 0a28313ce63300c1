-- Runs untrusted source with nothing of the caller's in sight. For another language, extend it
-- with another `shell`; for an image, with `sandbox = { engine = "podman" }` or "docker".
return {
  shell = { "python3", "-" },
  env = {
    inherit = "none",
    -- Unbuffered, so that what was printed before a timeout is not lost with the process.
    set = { PATH = "/usr/local/bin:/usr/bin:/bin", LANG = "C.UTF-8", PYTHONUNBUFFERED = "1" },
  },
  sandbox = {
    read = {
      -- The system's programs. Not all of /usr: people keep projects in /usr/src.
      "/bin",
      "/lib",
      "/lib64",
      "/usr/bin",
      "/usr/include",
      "/usr/lib",
      "/usr/lib64",
      "/usr/libexec",
      "/usr/local",
      "/usr/share",
      -- What they need of /etc, which also holds secrets.
      "/etc/alternatives",
      "/etc/group",
      "/etc/hosts",
      "/etc/ld.so.cache",
      "/etc/passwd",
      "/etc/resolv.conf",
      "/etc/ssl/certs",
      "/etc/ssl/openssl.cnf",
    },
    tmp_size = "64m",
    user = "65534:65534",
  },
  limits = { memory = "256m", cpus = 1, pids = 128 },
  timeout = 30,
}
