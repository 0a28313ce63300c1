-- For `agent`: what each of git's subcommands destroys, going by its arguments.
local drop = require "luaexec.policies.agent.work.commits"
local overwrite = require "luaexec.policies.agent.work.overwrites"
local paths = require "luaexec.policies.agent.work.paths"
local remove = require "luaexec.policies.agent.work.removals"

---@alias agent.Look fun(repo: agent.Repository) finds the work that is destroyed

---@class agent.Subcommand
---@field usage string see options.lua
---@field read fun(arguments: agent.Arguments, case: agent.Case): agent.Look? nil if it is harmless

---@type table<string, agent.Subcommand>
local git = {}

local FROM_FILE = " pathspec-from-file="

---@param list string[]
---@param first integer
---@return agent.Query
local function from(list, first)
  return table.move(list, first, #list, 1, {})
end

---@param arguments agent.Arguments
---@param first integer
---@return string[] none for everything
local function pathspecs_of(arguments, first)
  return arguments.given["pathspec-from-file"] and {} or from(arguments.operands, first)
end

---@param repo agent.Repository
---@param branch string|true|nil
---@param target string? where it is going to point
local function move_branch(repo, branch, target)
  local ref = type(branch) == "string" and "refs/heads/" .. branch
  local tip = ref and repo:resolve(ref)
  if tip then
    local refs = { ref }
    drop(repo, { tip = tip, name = branch, refs = refs, target = repo:resolve(target or "HEAD") })
  end
end

git.reset = {
  usage = "hard recurse-submodules" .. FROM_FILE,
  read = function(arguments)
    local given, name = arguments.given, arguments.operands[1]
    return given.hard
        and function(repo)
          local target = name and repo:resolve(name)
          overwrite(repo, {
            pathspecs = {},
            source = target or "HEAD",
            with_submodules = given["recurse-submodules"],
          })
          if target then
            local ref = (repo:ask("symbolic-ref -q HEAD") or "HEAD"):match("%S+")
            drop(
              repo,
              { tip = "HEAD", name = ref:gsub("^refs/heads/", ""), refs = { ref }, target = target }
            )
          end
        end
      or nil
  end,
}

---A word that names no file and is no pattern is a branch, or has nothing to overwrite.
---@param case agent.Case
---@param words string[]
---@return boolean
local function may_name_files(case, words)
  for _, word in ipairs(words) do
    local is_lost = not case.command.cwd and word:find("%.%a*$")
    if
      is_lost
      or case:stat(word)
      or word:find("^:")
      or word:find("[*?[]") and not word:find("$", 1, true)
    then
      return true
    end
  end
  return false
end

---@param arguments agent.Arguments
---@param case agent.Case
---@return agent.Look?
local function read_checkout(arguments, case)
  local given, first = arguments.given, arguments.operands[1]
  local is_whole = given.force or given.patch or given["pathspec-from-file"]
  local has_paths = not (given.b or given.B)
    and (arguments.dashes or case.command.is_cut or may_name_files(case, arguments.operands))
  return (is_whole or has_paths or given.B)
      and function(repo)
        local source = first and arguments.dashes ~= 0 and repo:resolve(first) or nil
        local pathspecs = has_paths and pathspecs_of(arguments, source and 2 or 1) or {}
        if pathspecs[1] or is_whole then
          local keeps_index = not source and (pathspecs[1] ~= nil or not given.force)
          overwrite(repo, {
            pathspecs = pathspecs,
            source = source,
            keeps_index = keeps_index,
            with_submodules = given["recurse-submodules"],
          })
        end
        move_branch(repo, given.B, first)
      end
    or nil
end

git.checkout = {
  usage = "force,f patch,p recurse-submodules b,orphan= B= conflict=" .. FROM_FILE,
  read = read_checkout,
}

git.switch = {
  usage = "force,f,discard-changes recurse-submodules conflict= "
    .. "b,c,create,orphan= B,C,force-create=",
  read = function(arguments, case)
    arguments.given.b = true -- it takes no paths
    return read_checkout(arguments, case)
  end,
}

git.restore = {
  usage = "staged,S worktree,W source,s= recurse-submodules conflict=" .. FROM_FILE,
  read = function(arguments)
    local given = arguments.given
    return (given.worktree or not given.staged)
        and function(repo)
          overwrite(repo, {
            pathspecs = pathspecs_of(arguments, 1),
            source = given.source and repo:resolve(tostring(given.source)),
            keeps_index = not given.staged and not given.source,
            with_submodules = given["recurse-submodules"],
          })
        end
      or nil
  end,
}

git.rm = {
  usage = "force,f cached dry-run,n" .. FROM_FILE,
  read = function(arguments)
    local given = arguments.given
    return given.force
        and not given.cached
        and not given["dry-run"]
        and function(repo)
          overwrite(repo, { pathspecs = pathspecs_of(arguments, 1), with_submodules = true })
        end
      or nil
  end,
}

git["checkout-index"] = {
  usage = "force,f prefix= temp stage=",
  read = function(arguments)
    local given = arguments.given
    return given.force
        and not given.prefix
        and not given.temp
        and function(repo)
          overwrite(repo, { pathspecs = arguments.operands, keeps_index = true })
        end
      or nil
  end,
}

git["read-tree"] = {
  usage = "reset u dry-run,n prefix= index-output=",
  read = function(arguments)
    local given = arguments.given
    return given.reset
        and given.u
        and not given["dry-run"]
        and function(repo)
          overwrite(
            repo,
            { pathspecs = {}, source = repo:resolve(arguments.operands[1] or "HEAD") }
          )
        end
      or nil
  end,
}

local ESCAPES = { a = "\a", b = "\b", f = "\f", n = "\n", r = "\r", t = "\t", v = "\v" }

---@param name string as git prints it
---@return string
local function unquoted(name)
  local inner = name:match('^"(.*)"$')
  return inner
      and inner:gsub("\\(.)(%d?%d?)", function(first, digits)
        local code = first:find("%d") and tonumber(first .. digits, 8)
        return code and string.char(code) or (ESCAPES[first] or first) .. digits
      end)
    or name
end

git.clean = {
  usage = "dry-run,n exclude,e=",
  read = function(arguments, case)
    return not arguments.given["dry-run"]
        and function(repo)
          local query, at = from(case.words, 1), #case.words + 1
          at = arguments.dashes and at - (#arguments.operands - arguments.dashes) - 1 or at
          table.insert(query, at, "--no-quiet")
          table.insert(query, at, "--dry-run")
          query.folder = case.folder
          local doomed = {}
          for name in (repo:records("clean", query)() or ""):gmatch("Would remove ([^\n]+)") do
            doomed[#doomed + 1] = unquoted(name)
          end
          remove(case, doomed, true)
        end
      or nil
  end,
}

git.branch = {
  usage = "delete,d D force,f remotes,r move,m M copy,c C set-upstream-to,u=",
  read = function(arguments)
    local given, names = arguments.given, arguments.operands
    local is_renamed = given.M or given.C or given.move or given.copy
    if given.remotes or not (given.force or given.D or given.M or given.C) then
      return nil
    elseif not (given.D or given.delete) then
      return function(repo)
        move_branch(
          repo,
          is_renamed and names[#names] or names[1],
          is_renamed and names[#names - 1] or not is_renamed and names[2] or nil
        )
      end
    end
    return function(repo)
      local refs = {}
      for index, name in ipairs(names) do
        refs[index] = "refs/heads/" .. name
      end
      for index, name in ipairs(names) do
        local tip = not repo.case:is_settled() and repo:resolve(refs[index])
        if tip then
          drop(repo, { tip = tip, name = name, refs = refs, keeps_files = true })
        end
      end
    end
  end,
}

git.stash = {
  usage = "",
  read = function(arguments)
    local verb, which = table.unpack(arguments.operands)
    local wanted = verb == "drop" and tonumber((which or "0"):match("^%D*(%d+)}?$") or "")
    return (verb == "drop" or verb == "clear")
        and function(repo)
          local number = 0
          for tip in repo:records("stash list -z --format=%H") do
            if (not wanted or wanted == number) and not repo.case:is_settled() then
              local name = ("stash@{%d}"):format(number)
              drop(repo, { tip = tip, name = name, refs = { "refs/stash" }, keeps_files = true })
            end
            number = number + 1
          end
        end
      or nil
  end,
}

git.worktree = {
  usage = "force,f",
  read = function(arguments, case)
    local verb, name = table.unpack(arguments.operands)
    return verb == "remove"
        and arguments.given.force
        and name
        and function(repo)
          local doomed = { name } -- or the last names of its path
          for path in (repo:ask("worktree list --porcelain") or ""):gmatch("\nworktree ([^\n]+)") do
            doomed[1] = path:sub(-#name - 1) == "/" .. name and path or doomed[1]
          end
          remove(case, case:stat(paths.join(doomed[1], ".git")) and doomed or {}, true)
        end
      or nil
  end,
}

git.submodule = {
  usage = "force,f reference= depth= jobs,j=",
  read = function(arguments, case)
    local verb, query = arguments.operands[1], from(arguments.operands, 2)
    return arguments.given.force
        and (verb == "deinit" or verb == "update")
        and function(repo)
          query.folder = case.folder
          for record in repo:records("ls-files -z --stage --", query) do
            local path = record:sub(1, 7) == "160000 " and record:match("\t(.*)")
            if path and verb == "deinit" then
              remove(case, { path }, true)
            elseif path then
              overwrite(repo, { pathspecs = { ":(literal)" .. path }, with_submodules = true })
            end
          end
        end
      or nil
  end,
}

return git
