-- The settings that a command may change in a repository's config: none makes git run a program.
local git_syntax = require "luaexec.workspace.git_syntax"
local tables = require "luaexec.base.tables"

local harmless = {}

local SECTIONS = tables.set([[
  advice author blame branch color column committer feature grep i18n index pack status user
  versionsort
]])

-- A `*` stands for any subsection.
local KEYS = tables.set([[
  am.keepcr am.threeway apply.ignorewhitespace apply.whitespace
  checkout.defaultremote checkout.guess checkout.workers
  commit.cleanup commit.gpgsign commit.status commit.verbose
  core.abbrev core.autocrlf core.bare core.bigfilethreshold core.checkstat core.commentchar
  core.commentstring core.commitgraph core.compression core.deltabasecachelimit core.eol
  core.filemode core.ignorecase core.logallrefupdates core.longpaths core.loosecompression
  core.multipackindex core.packedgitlimit core.packedgitwindowsize core.precomposeunicode
  core.preloadindex core.quotepath core.repositoryformatversion core.safecrlf core.sparsecheckout
  core.sparsecheckoutcone core.splitindex core.symlinks core.trustctime core.untrackedcache
  core.whitespace
  diff.algorithm diff.colormoved diff.colormovedws diff.context diff.indentheuristic
  diff.interhunkcontext diff.mnemonicprefix diff.noprefix diff.renamelimit diff.renames
  diff.wserrorhighlight
  extensions.objectformat extensions.relativeworktrees extensions.worktreeconfig
  fetch.parallel fetch.prune fetch.recursesubmodules fetch.writecommitgraph
  format.coverletter format.numbered format.signoff format.subjectprefix format.thread
  gc.auto gc.autodetach gc.autopacklimit gc.writecommitgraph
  http.lowspeedlimit http.lowspeedtime http.maxrequests http.postbuffer http.version
  http.*.lowspeedlimit http.*.lowspeedtime http.*.postbuffer http.*.version init.defaultbranch
  lfs.*.access lfs.*.locksverify lfs.repositoryformatversion
  log.abbrevcommit log.date log.decorate log.follow log.mailmap maintenance.auto
  merge.autostash merge.conflictstyle merge.ff merge.log merge.renamelimit merge.renames merge.stat
  protocol.version pull.ff pull.rebase push.autosetupremote push.default push.followtags
  rebase.abbreviatecommands rebase.autosquash rebase.autostash rebase.forkpoint
  rebase.missingcommitscheck rebase.stat rebase.updaterefs
  receive.denycurrentbranch receive.denynonfastforwards
  remote.*.fetch remote.*.followremotehead remote.*.gh-resolved remote.*.mirror
  remote.*.partialclonefilter remote.*.promisor remote.*.prune remote.*.push
  remote.*.skipdefaultupdate remote.*.tagopt rerere.autoupdate rerere.enabled
  stash.showincludeuntracked stash.showpatch stash.showstat
  submodule.*.active submodule.*.branch submodule.*.fetchrecursesubmodules submodule.*.ignore
  submodule.*.shallow submodule.active submodule.fetchjobs submodule.recurse
  tag.forcesignannotated tag.gpgsign tag.sort worktree.guessremote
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
