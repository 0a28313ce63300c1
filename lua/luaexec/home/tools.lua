-- What luaexec knows about users' tools. lua/types/tools.lua explains the fields, and
-- `sandbox.tools` adds to this.

---@type table<string, KnownTool>
return {
  -- Wherever they are installed

  programs = {
    programs = {
      "$PATH",
      "~/.local/bin",
      "$VIRTUAL_ENV/bin",
      "$*_HOME/bin",
      "$*_ROOT/bin",
      "$*_PREFIX/bin",
    },
    installations = {
      "shims",
      "conda-meta",
      "Cellar",
      "bin/java",
      "bin/m2.conf",
      "pkg/tool",
      "bin/flutter",
      "platform-tools",
    },
    read = {
      "$LD_LIBRARY_PATH",
      "$LIBRARY_PATH",
      "$CPATH",
      "$PKG_CONFIG_PATH",
      "$CLASSPATH",
      "$NODE_PATH",
      "$PYTHONPATH",
      "$PERL5LIB",
      "$LOCALE_ARCHIVE",
      "$TERMINFO",
      "$RIPGREP_CONFIG_PATH",
      "$SSL_CERT_FILE",
      "$SSL_CERT_DIR",
      "$CURL_CA_BUNDLE",
      "$REQUESTS_CA_BUNDLE",
      "$NODE_EXTRA_CA_CERTS",
      "$XDG_DATA_HOME/fonts",
      "~/.editorconfig",
      "~/.tool-versions",
    },
    variables = {
      XDG_CONFIG_HOME = "~/.config",
      XDG_DATA_HOME = "~/.local/share",
      XDG_CACHE_HOME = "~/.cache",
      XDG_STATE_HOME = "~/.local/state",
    },
  },
  asdf = { variables = { ASDF_DATA_DIR = "~/.asdf" }, read = { "$ASDF_DATA_DIR" } },
  mise = {
    variables = { MISE_DATA_DIR = "$XDG_DATA_HOME/mise" },
    read = { "$MISE_DATA_DIR", "$XDG_STATE_HOME/mise/trusted-configs" },
    settings = { "$XDG_CONFIG_HOME/mise/config.toml" },
    settings_variable = "MISE_GLOBAL_CONFIG_FILE",
  },
  nix = { read = { "~/.nix-profile" }, secrets = { "/etc/nix/netrc" } },
  conda = {
    variables = { CONDA_ROOT = "~/miniconda3:~/anaconda3:~/miniforge3:~/micromamba" },
    read = { "$CONDA_PREFIX", "$CONDA_ROOT", "~/.conda/envs" },
    settings = { "~/.condarc", "$CONDA_PREFIX/.condarc", "$CONDA_ROOT/.condarc" },
    secrets = {
      "~/.mamba/auth",
      "$CONDA_ROOT/pkgs/urls.txt",
      "~/.continuum/anaconda-client/tokens",
    },
  },

  -- Version control

  git = {
    read = {
      "$XDG_CONFIG_HOME/git/ignore",
      "$XDG_CONFIG_HOME/git/attributes",
      "$GIT_TEMPLATE_DIR",
    },
    settings = { "$XDG_CONFIG_HOME/git/config", "~/.gitconfig", "$GIT_CONFIG_GLOBAL" },
    secrets = { "~/.git-credentials", "$XDG_CONFIG_HOME/git/credentials", "~/.gitcookies" },
  },
  gh = {
    variables = { GH_CONFIG_DIR = "$XDG_CONFIG_HOME/gh" },
    read = { "$XDG_DATA_HOME/gh/extensions" },
    settings = { "$GH_CONFIG_DIR/config.yml", "$GH_CONFIG_DIR/hosts.yml" },
    settings_variable = "GH_CONFIG_DIR",
    secrets = { "$GH_CONFIG_DIR" },
    hosts = { "github.com", "api.github.com", "uploads.github.com", "*.githubusercontent.com" },
  },
  ssh = {
    read = { "~/.ssh/known_hosts" },
    settings = { "~/.ssh/config" },
    secrets = {
      "~/.ssh",
      "/etc/ssh/ssh_host_ecdsa_key",
      "/etc/ssh/ssh_host_ed25519_key",
      "/etc/ssh/ssh_host_rsa_key",
    },
  },
  ["pre-commit"] = {
    variables = { PRE_COMMIT_HOME = "$XDG_CACHE_HOME/pre-commit" },
    read = { "$PRE_COMMIT_HOME" },
    caches = { { from = "$PRE_COMMIT_HOME", link = { "db.db" }, copy = { "db.db" } } },
    hosts = { "github.com" },
    registries = {
      programs = { "pre-commit" },
    },
  },

  -- JavaScript

  node = {
    variables = { NVM_DIR = "~/.nvm", FNM_DIR = "$XDG_DATA_HOME/fnm", VOLTA_HOME = "~/.volta" },
    read = { "$NVM_DIR", "$FNM_DIR", "$VOLTA_HOME" },
    settings = {
      "$NVM_DIR/versions/node/*/etc/npmrc",
      "$FNM_DIR/node-versions/*/installation/etc/npmrc",
    },
  },
  npm = {
    variables = { npm_config_cache = "$NPM_CONFIG_CACHE:~/.npm" },
    read = { "$npm_config_cache/_cacache" },
    settings = { "$npm_config_userconfig", "$NPM_CONFIG_USERCONFIG", "~/.npmrc" },
    settings_variable = "npm_config_userconfig",
    caches = {
      {
        from = "$npm_config_cache",
        link = { "_cacache/content-v2/**", "_cacache/index-v5/**" },
        copy = { "_cacache/index-v5/*" },
        commands = { "npm install|i|ci|add|update|pack|rebuild" },
      },
    },
    hosts = { "registry.npmjs.org" },
    registries = {
      programs = { "npm", "npx", "pnpm", "yarn", "bun" },
      variables = { "npm_config_*registry", "NPM_CONFIG_*REGISTRY" },
      files = { ".npmrc", "package-lock.json", "npm-shrinkwrap.json" },
      main = { "registry", "npm-config-registry" },
    },
  },
  yarn = {
    variables = {
      YARN_CACHE_FOLDER = "$XDG_CACHE_HOME/yarn",
      YARN_GLOBAL_FOLDER = "~/.yarn/berry",
    },
    read = { "$YARN_CACHE_FOLDER", "$YARN_GLOBAL_FOLDER/cache", "$YARN_GLOBAL_FOLDER/metadata" },
    settings = { "~/.yarnrc", "~/.yarnrc.yml" },
    caches = {
      { from = "$YARN_CACHE_FOLDER", link = { "v*/npm-*" }, set = {}, commands = { "yarn" } },
      {
        from = "$YARN_GLOBAL_FOLDER",
        name = "yarn-berry",
        link = { "cache/*", "metadata/**" },
        commands = { "yarn" },
        in_place = true,
      },
    },
    hosts = { "registry.yarnpkg.com", "registry.npmjs.org", "repo.yarnpkg.com" },
    registries = {
      programs = { "yarn" },
      variables = { "YARN_REGISTRY", "YARN_NPM_REGISTRY_SERVER" },
      files = { ".yarnrc", ".yarnrc.yml", "yarn.lock" },
      main = { "registry", "yarn-registry", "yarn-npm-registry-server" },
    },
  },
  pnpm = {
    variables = { PNPM_HOME = "$XDG_DATA_HOME/pnpm" },
    read = { "$PNPM_HOME", "$XDG_CACHE_HOME/pnpm" },
    settings = {
      "$XDG_CONFIG_HOME/pnpm/rc",
      "$XDG_CONFIG_HOME/pnpm/config.yaml",
      "$XDG_CONFIG_HOME/pnpm/auth.ini",
    },
    caches = {
      { -- node_modules records the store's path, and pnpm refuses any other.
        from = "$PNPM_HOME/store",
        hard_links = true,
        name = "pnpm-store",
        link = { "v*/files/**", "v*/index/**", "v*/index.db" },
        copy = { "v*/index.db" },
        commands = { "pnpm install|i|add|update|up|remove|rm|fetch|dlx" },
        set = {
          npm_config_store_dir = "{{cache}}",
          npm_config_package_import_method = "copy",
          pnpm_config_store_dir = "{{cache}}",
          pnpm_config_package_import_method = "copy",
        },
        only_for_commands = true,
        same_path = true,
      },
      {
        from = "$XDG_CACHE_HOME/pnpm",
        link = { "metadata*/**" },
        set = {},
        commands = { "pnpm install|i|add|update|up" },
      },
    },
    registries = {
      programs = { "pnpm" },
      files = { "pnpm-lock.yaml", "pnpm-workspace.yaml" },
    },
  },
  bun = {
    variables = { BUN_INSTALL = "~/.bun", BUN_INSTALL_CACHE_DIR = "$BUN_INSTALL/install/cache" },
    read = { "$BUN_INSTALL/bin", "$BUN_INSTALL/install" },
    settings = { "~/.bunfig.toml", "$XDG_CONFIG_HOME/.bunfig.toml" },
    caches = {
      {
        from = "$BUN_INSTALL_CACHE_DIR",
        hard_links = true,
        link = { "*@@*", "*.npm", "@*/*@@*" },
        commands = { "bun install|i|add|update" },
      },
    },
    registries = {
      programs = { "bun", "bunx" },
      variables = { "BUN_CONFIG_REGISTRY" },
      files = { "bunfig.toml" },
    },
  },
  corepack = {
    variables = { COREPACK_HOME = "$XDG_CACHE_HOME/node/corepack" },
    read = { "$COREPACK_HOME" },
    caches = {
      {
        from = "$COREPACK_HOME",
        link = { "v1/*/*", "lastKnownGood.json" },
        copy = { "lastKnownGood.json" },
      },
    },
    hosts = { "registry.npmjs.org", "registry.yarnpkg.com", "repo.yarnpkg.com" },
  },
  playwright = {
    variables = { PLAYWRIGHT_BROWSERS_PATH = "$XDG_CACHE_HOME/ms-playwright" },
    read = { "$PLAYWRIGHT_BROWSERS_PATH" },
    caches = {
      { from = "$PLAYWRIGHT_BROWSERS_PATH", name = "ms-playwright", link = { "*-[0-9]*" } },
    },
    hosts = { "cdn.playwright.dev", "playwright.download.prss.microsoft.com" },
    registries = {
      programs = { "playwright" },
      variables = { "PLAYWRIGHT_*DOWNLOAD_HOST" },
      main = { "playwright-download-host" },
    },
  },

  -- Python

  python = {
    variables = {
      PYENV_ROOT = "~/.pyenv",
      PIPX_HOME = "$XDG_DATA_HOME/pipx:~/.local/pipx",
      WORKON_HOME = "$XDG_DATA_HOME/virtualenvs",
    },
    read = {
      "$PYENV_ROOT",
      "$PIPX_HOME/venvs",
      "$PIPX_HOME/shared",
      "$WORKON_HOME",
      "~/.local/lib",
    },
  },
  pip = {
    variables = { PIP_CACHE_DIR = "$XDG_CACHE_HOME/pip" },
    read = { "$PIP_CACHE_DIR" },
    settings = { "$PIP_CONFIG_FILE", "$XDG_CONFIG_HOME/pip/pip.conf", "~/.pip/pip.conf" },
    settings_variable = "PIP_CONFIG_FILE",
    secrets = { "~/.pypirc", "$XDG_DATA_HOME/python_keyring" },
    caches = {
      {
        from = "$PIP_CACHE_DIR",
        link = { "http*/**", "wheels/**" },
        commands = { "pip|pip3 install|download|wheel" },
      },
    },
    hosts = { "pypi.org", "files.pythonhosted.org" },
    registries = {
      programs = { "pip" },
      variables = { "PIP_*INDEX_URL", "PIP_FIND_LINKS" },
      main = { "i", "index-url", "pip-index-url" },
      netrc = true,
    },
  },
  uv = {
    variables = {
      UV_CACHE_DIR = "$XDG_CACHE_HOME/uv",
      UV_PYTHON_INSTALL_DIR = "$XDG_DATA_HOME/uv/python",
      UV_TOOL_DIR = "$XDG_DATA_HOME/uv/tools",
    },
    read = { "$UV_CACHE_DIR", "$UV_PYTHON_INSTALL_DIR", "$UV_TOOL_DIR" },
    settings = { "$UV_CONFIG_FILE", "$XDG_CONFIG_HOME/uv/uv.toml" },
    secrets = { "$XDG_DATA_HOME/uv/credentials", "$UV_CREDENTIALS_DIR", "$UV_CACHE_DIR/git-v0" },
    caches = {
      { -- A hard link to one of our links would put a link in the project. So it is with pnpm.
        from = "$UV_CACHE_DIR",
        hard_links = true,
        link = { "archive-v*/**", "wheels-v*/**", "simple-v*/**" },
        skip = { "[ws]*.lock" },
        set = { UV_CACHE_DIR = "{{cache}}", UV_LINK_MODE = "copy" },
        commands = { "uv|uvx" },
      },
      {
        from = "$UV_PYTHON_INSTALL_DIR",
        name = "uv-python",
        link = { "*-*" },
        commands = { "uv python install" },
        in_place = true,
      },
    },
    hosts = { "pypi.org", "files.pythonhosted.org" },
    registries = {
      programs = { "uv", "uvx" },
      variables = { "UV_*INDEX", "UV_*INDEX_URL", "UV_FIND_LINKS" },
      files = { "uv.toml", "pyproject.toml", "uv.lock" },
      main = { "i", "index-url", "default-index", "uv-index-url", "uv-default-index" },
      netrc = true,
    },
  },
  ["uv-python"] = {
    hosts = { "github.com", "*.githubusercontent.com", "releases.astral.sh" },
    registries = {
      programs = { "uv python" },
      variables = { "UV_PYTHON_INSTALL_MIRROR" },
      main = { "uv-python-install-mirror" },
    },
  },
  poetry = {
    variables = {
      POETRY_CACHE_DIR = "$XDG_CACHE_HOME/pypoetry",
      POETRY_CONFIG_DIR = "$XDG_CONFIG_HOME/pypoetry",
      POETRY_HOME = "$XDG_DATA_HOME/pypoetry",
    },
    read = { "$POETRY_CACHE_DIR", "$POETRY_HOME/venv", "$POETRY_HOME/python" },
    settings = { "$POETRY_CONFIG_DIR/config.toml", "$POETRY_CONFIG_DIR/auth.toml" },
    settings_variable = "POETRY_CONFIG_DIR",
    caches = {
      {
        from = "$POETRY_CACHE_DIR",
        name = "pypoetry",
        link = {
          "virtualenvs/envs.toml",
          "virtualenvs/*/pyvenv.cfg",
          "virtualenvs/*/bin/*",
          "virtualenvs/*/lib/*/site-packages/*",
          "artifacts/**",
          "cache/repositories/**",
        },
        copy = { "virtualenvs/envs.toml", "virtualenvs/*/bin/*", "*.pth", "cache/*" },
        skip = { "*/__pycache__", "*/_http" },
        commands = { "poetry" },
        signs = { "poetry.lock" },
      },
    },
    hosts = { "pypi.org", "files.pythonhosted.org" },
    registries = {
      programs = { "poetry" },
      files = { "pyproject.toml", "poetry.lock" },
      netrc = true,
    },
  },
  huggingface = {
    variables = { HF_HOME = "$XDG_CACHE_HOME/huggingface", HF_HUB_CACHE = "$HF_HOME/hub" },
    read = { "$HF_HUB_CACHE" },
    secrets = { "$HF_HOME/token", "$HF_HOME/stored_tokens" },
    caches = { { from = "$HF_HUB_CACHE", name = "huggingface/hub", link = { "*--*" } } },
    hosts = { "huggingface.co", "*.hf.co" },
  },

  -- Compiled languages, and Ruby

  cargo = {
    variables = { CARGO_HOME = "~/.cargo", RUSTUP_HOME = "~/.rustup" },
    read = {
      "$RUSTUP_HOME",
      "$CARGO_HOME/bin",
      "$CARGO_HOME/env",
      "$CARGO_HOME/registry",
      "$CARGO_HOME/git",
    },
    settings = { "$CARGO_HOME/config.toml", "$CARGO_HOME/config" },
    secrets = { "$CARGO_HOME/credentials.toml", "$CARGO_HOME/credentials" },
    caches = {
      { -- cargo builds a crate again if its path has changed.
        from = "$CARGO_HOME",
        link = {
          "registry/index/**",
          "registry/cache/*/*",
          "registry/src/*/*",
          "git/db/**",
          "git/checkouts/*/*",
        },
        copy = { "registry/index/*", "*HEAD", "*/refs/*", "*/config" },
        commands = { "cargo" },
        signs = { "Cargo.toml" },
        in_place = true,
        same_path = true,
        holds_settings = true,
      },
    },
    hosts = { "index.crates.io", "static.crates.io", "crates.io" },
    registries = {
      programs = { "cargo" },
      variables = { "CARGO_REGISTRIES_*_INDEX" },
      files = { ".cargo/config.toml", ".cargo/config", "Cargo.toml", "Cargo.lock" },
      main = { "registry" },
    },
  },
  go = {
    variables = {
      GOPATH = "~/go",
      GOMODCACHE = "$GOPATH/pkg/mod",
      GOENV = "$XDG_CONFIG_HOME/go/env",
      GOCACHE = "$XDG_CACHE_HOME/go-build",
    },
    read = { "$GOROOT", "$GOPATH/bin", "$GOPATH/pkg/sumdb", "$GOMODCACHE" },
    settings = { "$GOENV" },
    settings_variable = "GOENV",
    secrets = { "$GOMODCACHE/cache/vcs" },
    caches = {
      { -- Only the archives: `go mod verify` takes a linked module for a changed one.
        from = "$GOMODCACHE",
        name = "go-mod",
        link = { "cache/download/**" },
        skip = { "*.lock", "*/@v/list", "*/tile" },
        commands = { "go" },
        signs = { "go.mod" },
        in_place = true,
      },
      {
        from = "$GOPATH",
        link = { "bin/*" },
        commands = { "go" },
        signs = { "go.mod" },
        in_place = true,
      },
      { from = "$GOCACHE", name = "go-build" },
    },
    hosts = { "proxy.golang.org", "sum.golang.org", "storage.googleapis.com" },
    registries = {
      programs = { "go" },
      variables = { "GOPROXY" },
      netrc = true,
    },
  },
  java = {
    variables = { SDKMAN_DIR = "~/.sdkman" },
    read = { "$JAVA_HOME", "$SDKMAN_DIR/candidates", "~/.jdks" },
  },
  maven = {
    read = { "~/.m2/repository", "~/.m2/wrapper" },
    settings = { "~/.m2/settings.xml", "~/.m2/toolchains.xml" },
    secrets = { "~/.m2/settings-security.xml" },
    caches = {
      {
        from = "~/.m2",
        name = "maven/.m2",
        link = { "repository/**", "wrapper/dists/*/*" },
        copy = { "*/_remote.repositories", "*/maven-metadata*", "*/resolver-status.properties" },
        skip = { "*.lastUpdated", "*.sha1", "*/.locks" },
        set = {
          MAVEN_OPTS = "$MAVEN_OPTS -Duser.home={{cache}}/..",
          MAVEN_USER_HOME = "{{cache}}",
        },
        commands = { "mvn|mvnw" },
        signs = { "pom.xml" },
        in_place = true,
        holds_settings = true,
      },
    },
    hosts = { "repo.maven.apache.org", "repo1.maven.org" },
    registries = {
      programs = { "mvn", "mvnw" },
      files = { "pom.xml", ".mvn/wrapper/maven-wrapper.properties" },
      main = { "mirror" },
    },
  },
  gradle = {
    variables = { GRADLE_USER_HOME = "~/.gradle" },
    read = {
      "$GRADLE_USER_HOME/caches/modules-2",
      "$GRADLE_USER_HOME/wrapper",
      "$GRADLE_USER_HOME/jdks",
    },
    settings = {
      "$GRADLE_USER_HOME/gradle.properties",
      "$GRADLE_USER_HOME/init.gradle",
      "$GRADLE_USER_HOME/init.gradle.kts",
      "$GRADLE_USER_HOME/init.d/*",
    },
    caches = {
      {
        from = "$GRADLE_USER_HOME",
        link = {
          "caches/modules-2/files-*/*/*/*/*",
          "caches/modules-2/metadata-*/**",
          "wrapper/dists/*/*/*",
          "jdks/*",
        },
        copy = { "caches/modules-2/metadata-*" },
        skip = { "*.lock", "*.lck" },
        commands = { "gradle|gradlew" },
        signs = { "gradlew" },
        holds_settings = true,
      },
    },
    hosts = {
      "repo.maven.apache.org",
      "plugins.gradle.org",
      "plugins-artifacts.gradle.org",
      "services.gradle.org",
    },
  },
  gem = {
    variables = { RBENV_ROOT = "~/.rbenv", GEM_HOME = "$XDG_DATA_HOME/gem/ruby" },
    read = { "$RBENV_ROOT", "~/.rvm", "~/.rubies", "~/.gem/ruby", "$GEM_HOME", "$GEM_PATH" },
    settings = { "~/.gemrc", "$XDG_CONFIG_HOME/gem/gemrc" },
    settings_variable = "GEMRC",
    secrets = { "$RBENV_ROOT/vars", "~/.gem/credentials", "$XDG_DATA_HOME/gem/credentials" },
    caches = {
      { -- A GEM_PATH that ends with a colon keeps the usual places.
        from = "$GEM_HOME",
        commands = { "gem install|update", "bundle|bundler install|add|update" },
        in_place = true,
        set = {
          GEM_HOME = "{{cache}}/gems",
          GEM_PATH = "$GEM_PATH:$GEM_HOME:",
          GEM_SPEC_CACHE = "{{cache}}/specs",
        },
      },
    },
    hosts = { "rubygems.org", "index.rubygems.org" },
    registries = {
      programs = { "gem", "bundle" },
      files = { "Gemfile", "Gemfile.lock" },
    },
  },
  bundler = {
    variables = { BUNDLE_USER_CONFIG = "~/.bundle/config" },
    settings = { "$BUNDLE_USER_CONFIG" },
    settings_variable = "BUNDLE_USER_CONFIG",
    registries = {
      programs = { "bundle" },
      variables = { "BUNDLE_MIRROR__*" },
      files = { ".bundle/config" },
    },
  },
  ccache = {
    variables = { CCACHE_DIR = "$XDG_CACHE_HOME/ccache:~/.ccache" },
    read = { "$CCACHE_DIR" },
    settings = { "$CCACHE_DIR/ccache.conf", "$XDG_CONFIG_HOME/ccache/ccache.conf" },
    caches = {
      {
        from = "$CCACHE_DIR",
        link = { "[0-9a-f]/**" },
        skip = { "*/stats*" },
        commands = { "ccache" },
        holds_settings = true,
      },
    },
  },

  -- Of these a command needs nothing

  clouds = {
    variables = {
      AZURE_CONFIG_DIR = "~/.azure",
      CLOUDSDK_CONFIG = "$XDG_CONFIG_HOME/gcloud",
      DOCKER_CONFIG = "~/.docker",
    },
    secrets = {
      "~/.aws",
      "$AWS_SHARED_CREDENTIALS_FILE",
      "$AWS_CONFIG_FILE",
      "$AWS_WEB_IDENTITY_TOKEN_FILE",
      "$AZURE_CONFIG_DIR",
      "$CLOUDSDK_CONFIG",
      "$GOOGLE_APPLICATION_CREDENTIALS",
      "~/.kube",
      "$KUBECONFIG",
      "$DOCKER_CONFIG/config.json",
      "$XDG_CONFIG_HOME/containers/auth.json",
      "$XDG_RUNTIME_DIR/containers/auth.json",
      "$REGISTRY_AUTH_FILE",
      "~/.vault-token",
      "~/.terraformrc",
      "~/.terraform.d/credentials.tfrc.json",
      "$TF_CLI_CONFIG_FILE",
      "$XDG_CONFIG_HOME/rclone",
    },
  },
  logins = {
    variables = {
      GNUPGHOME = "~/.gnupg",
      PASSWORD_STORE_DIR = "~/.password-store",
      NETRC = "~/.netrc",
      PGPASSFILE = "~/.pgpass",
    },
    secrets = {
      "$GNUPGHOME",
      "$PASSWORD_STORE_DIR",
      "$NETRC",
      "$PGPASSFILE",
      "~/.my.cnf",
      "$XDG_DATA_HOME/keyrings",
      "$XDG_CONFIG_HOME/sops/age",
      "$SOPS_AGE_KEY_FILE",
      "$XDG_CONFIG_HOME/glab-cli",
    },
  },
  agents = {
    variables = { CLAUDE_CONFIG_DIR = "~/.claude", CODEX_HOME = "~/.codex" },
    secrets = {
      "$CLAUDE_CONFIG_DIR/.credentials.json",
      "$CLAUDE_CONFIG_DIR/.claude.json",
      "~/.claude.json",
      "$CODEX_HOME/auth.json",
      "$CODEX_HOME/.credentials.json",
      "~/.gemini/oauth_creds.json",
      "~/.gemini/.env",
      "~/.gemini/gemini-credentials.json",
      "~/.gemini/mcp-oauth-tokens.json",
      "$XDG_DATA_HOME/opencode/auth.json",
      "$XDG_CONFIG_HOME/github-copilot",
    },
  },
  system = {
    secrets = {
      "/etc/shadow",
      "/etc/shadow-",
      "/etc/gshadow",
      "/etc/gshadow-",
      "/etc/security/opasswd",
      "/etc/sudoers",
      "/etc/sudoers.d",
      "/etc/krb5.keytab",
      "/etc/ssl/private",
      "/etc/pki/tls/private",
      "/etc/letsencrypt/archive",
      "/etc/credstore",
      "/etc/wireguard",
      "/etc/NetworkManager/system-connections",
      "/etc/apt/auth.conf",
      "/etc/apt/auth.conf.d",
      "/etc/mysql/debian.cnf",
      "/etc/kubernetes",
      "/etc/rancher",
      "/run/secrets",
      "/run/credentials",
      "/var/backups",
      "/var/mail",
      "/var/spool/cron",
      "/var/lib/cloud",
      "/var/lib/docker",
      "/var/lib/kubelet",
    },
  },
}
