-- The settings that a command may change in a repository's config: none makes git run a program.
local git_syntax = require "luaexec.workspace.git_syntax"
local tables = require "luaexec.base.tables"

local harmless = {}

local SECTIONS = tables.set("advice author branch color column committer index user")

-- A `*` stands for any subsection.
local KEYS = tables.set([[
  checkout.defaultremote commit.gpgsign commit.verbose
  core.abbrev core.autocrlf core.bare core.commentchar core.compression core.eol core.filemode
  core.ignorecase core.logallrefupdates core.longpaths core.precomposeunicode core.preloadindex
  core.quotepath core.repositoryformatversion core.safecrlf core.sparsecheckout
  core.sparsecheckoutcone core.symlinks core.untrackedcache core.whitespace
  diff.algorithm diff.colormoved diff.renames
  extensions.objectformat extensions.relativeworktrees extensions.worktreeconfig
  fetch.prune fetch.recursesubmodules gc.auto gc.autodetach init.defaultbranch
  lfs.*.access lfs.*.locksverify lfs.repositoryformatversion log.date log.decorate
  maintenance.auto merge.conflictstyle merge.ff pull.ff pull.rebase
  push.autosetupremote push.default push.followtags
  rebase.autosquash rebase.autostash rebase.updaterefs
  receive.denycurrentbranch receive.denynonfastforwards
  remote.*.fetch remote.*.followremotehead remote.*.gh-resolved remote.*.mirror
  remote.*.partialclonefilter remote.*.promisor remote.*.prune remote.*.push
  remote.*.skipdefaultupdate remote.*.tagopt rerere.autoupdate rerere.enabled
  submodule.*.active submodule.*.branch submodule.*.fetchrecursesubmodules submodule.*.ignore
  submodule.*.shallow submodule.active submodule.recurse
  tag.forcesignannotated tag.gpgsign tag.sort
]])

-- Each holds a URL or a path, or the name of a remote.
local ADDRESSES = tables.set([[
  branch.*.pushremote branch.*.remote extensions.partialclone remote.*.pushurl remote.*.url
  remote.pushdefault submodule.*.url
]])

-- Keys that are harmless with some values.
local VALUES = {
  ["core.fsmonitor"] = tables.set("false"),
  ["extensions.refstorage"] = tables.set("files reftable"),
  ["submodule.*.update"] = tables.set("checkout merge none rebase"),
}

-- Any other names a helper program.
local SCHEMES = tables.set("file ftp ftps git git+ssh http https ssh ssh+git")

---@param key string
---@return string general with a `*` for its subsection
---@return string section
local function general(key)
  local section, sub, name = git_syntax.split(key)
  return section .. (sub and ".*." or ".") .. name, section
end

---@param setting GitSetting
---@return string? address
function harmless.address(setting)
  return ADDRESSES[general(setting.key)] and tostring(setting.value) or nil
end

---@param setting GitSetting
---@return boolean
function harmless.is(setting)
  local key, section = general(setting.key)
  local address = harmless.address(setting)
  if address then
    local scheme = address:match("^([%w+.-]*)://")
    local is_odd = address:find("^%-") or address:find("^[%w+.-]*::") or address:find("%c")
    return not is_odd and (not scheme or SCHEMES[scheme] == true)
  end
  return (VALUES[key] and VALUES[key][setting.value] or KEYS[key] or SECTIONS[section]) == true
end

return harmless
