-- Look, but do not touch: reads the system, the workspace and what tools need of the home folder,
-- writes only a private /tmp, and has no network.
return {
  -- Credentials stay closed even for a child policy that opens the home folder.
  sandbox = { hide_logins = true },
}
