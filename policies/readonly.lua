-- Look, but do not touch: reads everything except the usual credential stores, writes only a
-- private /tmp, and has no network.
return {
  sandbox = {
    hide = {
      "~/.ssh",
      "~/.gnupg",
      "~/.netrc",
      "~/.git-credentials",
      "~/.password-store",
      "~/.local/share/keyrings",
      -- Clouds and clusters
      "~/.aws",
      "~/.azure",
      "~/.config/gcloud",
      "~/.docker/config.json",
      "~/.kube",
      "~/.vault-token",
      -- Forges, registries and databases
      "~/.config/gh",
      "~/.config/git/credentials",
      "~/.cargo/credentials.toml",
      "~/.npmrc",
      "~/.pypirc",
      "~/.pgpass",
      -- The agents' own keys
      "~/.claude/.credentials.json",
      "~/.codex/auth.json",
      "~/.gemini/oauth_creds.json",
    },
  },
}
