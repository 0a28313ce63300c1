-- A home as people have it, with another made-up secret in each place. Every secret has "madeup" in it.
local lived_in = {}

-- The registries are at @URL@, and each @SECRET@ becomes a new one.
local SETTINGS = {
  [".gitconfig"] = [[
[user]
	name = Test
	email = test@example.com
[protocol]
	allow = always
[include]
	path = .gitconfig.local
[core]
	excludesfile = ~/dotfiles/ignore
[github]
	token = @SECRET@
[url "https://me:@SECRET@@git.example.com/"]
	insteadOf = corp:
]],
  [".gitconfig.local"] = [[
[alias]
	mine = !echo mine
[http "https://git.example.com/"]
	extraHeader = Authorization: Bearer @SECRET@
]],
  ["dotfiles/ignore"] = "*.ignored\nnode_modules\ntarget\n",
  [".npmrc"] = [[
registry=@URL@/npm/
ignore-scripts=true
update-notifier=false
audit=false
//npm.example.com/:_authToken=@SECRET@
; //old.example.com/:_password=@SECRET@
]],
  [".yarnrc.yml"] = [[
npmRegistryServer: "@URL@/npm"
enableTelemetry: false
unsafeHttpWhitelist:
  - 127.0.0.1
npmScopes:
  corp:
    npmAuthToken: @SECRET@
]],
  [".config/pip/pip.conf"] = [[
[global]
index-url = @URL@/pypi/
disable-pip-version-check = true
[search]
index = https://me:@SECRET@@pypi.example.com/
]],
  [".config/uv/uv.toml"] = 'index-url = "@URL@/pypi/"\npublish-url = "https://me:@SECRET@@pypi.example.com/"\n',
  [".config/pypoetry/auth.toml"] = '[http-basic.corp]\nusername = "me"\npassword = "@SECRET@"\n',
  [".config/gh/config.yml"] = 'version: "1"\ngit_protocol: ssh\n',
  [".config/gh/hosts.yml"] = "github.com:\n    user: me\n    oauth_token: @SECRET@\n",
  [".config/go/env"] = "GOPROXY=@URL@/go\nGOSUMDB=off\nGOFLAGS=-mod=mod\nGOCACHEPROG_TOKEN=@SECRET@\n",
  [".config/ccache/ccache.conf"] = "max_size = 123M\n# remote_storage = http://me:@SECRET@@cache.example.com\n",
  [".cargo/config.toml"] = [[
[source.crates-io]
replace-with = "local"
[source.local]
registry = "file://@FOLDER@/cargo/index"
[registry]
token = "@SECRET@"
]],
  [".m2/settings.xml"] = [[
<settings>
  <!-- <password>@SECRET@</password> -->
  <servers><server><id>corp</id><username>me</username><password>@SECRET@</password>
    <configuration><httpHeaders>
      <property><name>Private-Token</name><value>@SECRET@</value></property>
    </httpHeaders></configuration>
  </server></servers>
  <mirrors><mirror><id>local</id><mirrorOf>*</mirrorOf><url>@URL@/maven</url></mirror></mirrors>
</settings>
]],
  [".gradle/gradle.properties"] = [[
corpUrl=@URL@/maven
corpPassword=@SECRET@
signingKey=@SECRET@@SECRET@@SECRET@\\
  @SECRET@
]],
  [".gemrc"] = "---\n:sources:\n- @URL@/gems/\ngem: --no-document\n:rubygems_api_key: @SECRET@\n",
  [".bundle/config"] = '---\nBUNDLE_JOBS: "3"\nBUNDLE_GEMS__EXAMPLE__COM: "me:@SECRET@"\n',
  [".ssh/config"] = "Host box\n  HostName box.example.com\n  ProxyCommand env PASSWORD=@SECRET@ connect %h\n",
}

local SECRETS = [[
  .ssh/id_ed25519 .gnupg/private-keys-v1.d/key .netrc .git-credentials .config/git/credentials
  .password-store/a.gpg .local/share/keyrings/login .aws/credentials .azure/token .config/gcloud/db
  .docker/config.json .kube/config .vault-token .cargo/credentials.toml .pypirc .pgpass .my.cnf
  .gem/credentials .local/share/gem/credentials .m2/settings-security.xml .cache/huggingface/token
  .local/share/uv/credentials/credentials.toml .claude/.credentials.json .claude.json .codex/auth.json
  .gemini/oauth_creds.json .config/rclone/rclone.conf .terraformrc .npm/_logs/debug.log

  .bash_history .zshrc .mozilla/firefox/a/logins.json .config/unknown/token .cache/unknown/session
  .local/share/unknown/db .local/state/unknown/log code/other/.env dotfiles/private go/src/other/.env
  .tool/login notes.txt share/taxes
]]

-- The tool at .tool is on PATH.
function lived_in.furnish(self, url, folder)
  local count = 0
  local function value_of(name)
    count = count + 1
    return name == "URL" and url
      or name == "FOLDER" and folder
      or ("madeup%04dsecret"):format(count)
  end
  for path, text in pairs(SETTINGS) do
    self:write("~/" .. path, (text:gsub("@(%u+)@", value_of)))
  end
  for path in SECRETS:gmatch("%S+") do
    self:write("~/" .. path, ("# %s\n"):format(value_of("SECRET")))
  end
  self:write("~/.tool/bin/tool", '#!/bin/sh\ncat "${0%/*}/../lib/data"\n')
  self:write("~/.tool/lib/data", "data\n")
  self:write("~/bin/own", "#!/bin/sh\necho own\n")
  self:sh("chmod +x ~/.tool/bin/tool ~/bin/own; git init -q")
  self.env.PATH = ("%s/.tool/bin:%s/bin:%s"):format(self.home, self.home, self.env.PATH)
end

-- Every name, mode and byte in the home, the state folder aside.
function lived_in.snapshot(self)
  return self:sh([[cd; find . -path ./.local/state/luaexec -prune -o -printf '%p %y %m %l\n' \
    -type f -exec md5sum {} + | sort]])
end

-- Prints what it finds, by listing and by name: a folder that cannot be listed may let one through.
function lived_in.search(self)
  local names = self:sh("cd; grep -rl madeup . | sed 's/^./~/' | xargs")
  return ("{ grep -rah madeup ~; grep -h madeup %s; env | grep madeup; } 2>/dev/null | rev"):format(
    names:sub(1, -2)
  )
end

return lived_in
