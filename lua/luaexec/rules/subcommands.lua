-- How common programs spell their options and subcommands. The tables need not be complete: the
-- word after an option that is not listed is read both as its value and as the subcommand.
local git_options = require "luaexec.base.git_options"
local subcommands = {}

-- Before the subcommand:
--   valued    options with a value             flag      options without one
--   folder    options that name a folder       harmless  flags that change nothing a rule is about
-- Anywhere:
--   message   options whose value is free text
--   same      other spellings, as ALIAS=WORD
--   words     true if `-abc` is one option and not three
local CONTAINERS = {
  valued = "-c --context -H --host -l --log-level --config --tlscacert --tlscert --tlskey",
  flag = "-D --debug --tls --tlsverify",
  same = "--force=-f",
}
local ONE_DASH = { words = true }

---@type table<string, table<string, string|boolean>>
local PROGRAMS = {
  cargo = {
    valued = "--color --config -Z -C",
    harmless = "-q --quiet -v -vv --verbose --locked --frozen --offline",
  },
  docker = CONTAINERS,
  git = {
    valued = git_options,
    flag = "-p --paginate --bare --no-replace-objects",
    folder = "-C",
    harmless = "-P --no-pager --no-optional-locks --literal-pathspecs --no-advice",
    message = "-m -am --message",
    same = "--force=-f",
  },
  kubectl = {
    valued = "-n --namespace --context --cluster --kubeconfig -s --server --user --token --as -v",
    flag = "--insecure-skip-tls-verify",
  },
  npm = {
    valued = "-w --workspace --registry --cache --userconfig --loglevel",
    flag = "-g --global",
    folder = "--prefix -C",
    harmless = "-s --silent -q --quiet",
    same = "i=install in=install add=install clean-install=ci run-script=run --global=-g",
  },
  podman = CONTAINERS,
  rm = { same = "-R=-r --recursive=-r --force=-f" },
  cc = ONE_DASH,
  clang = ONE_DASH,
  find = ONE_DASH,
  gcc = ONE_DASH,
  go = ONE_DASH,
  java = ONE_DASH,
  openssl = ONE_DASH,
  terraform = ONE_DASH,
}

---@class rules.Spelling
---@field roles table<string, "valued"|"flag"|"folder"|"harmless"|"message">
---@field same table<string, string>
---@field words? boolean

---@type rules.Spelling
local UNKNOWN = { roles = {}, same = {} }

---@type table<string, rules.Spelling>
local parsed = {}

---@param entry table
---@return rules.Spelling
local function parse(entry)
  local spelling = { roles = {}, same = {}, words = entry.words }
  for _, role in ipairs { "valued", "flag", "folder", "harmless", "message" } do
    for option in (entry[role] or ""):gmatch("%S+") do
      spelling.roles[option] = role
    end
  end
  for alias, word in (entry.same or ""):gmatch("(%S+)=(%S+)") do
    spelling.same[alias] = word
  end
  return spelling
end

---@param program string
---@return rules.Spelling
function subcommands.of(program)
  if PROGRAMS[program] and not parsed[program] then
    parsed[program] = parse(PROGRAMS[program])
  end
  return parsed[program] or UNKNOWN
end

return subcommands
