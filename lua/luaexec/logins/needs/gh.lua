-- The GitHub that gh will talk to.
local git = require "luaexec.logins.needs.git"
local read_words = require "luaexec.logins.needs.words"
local tables = require "luaexec.base.tables"
local target = require "luaexec.net.target"
local url = require "luaexec.logins.url"

local VALUED = "-R --repo --hostname -b --body -t --title -f -F -H -X"

-- What gh has git do.
local USES_GIT = {
  ["pr create"] = "push",
  ["pr checkout"] = "fetch",
  ["pr merge"] = "fetch",
  ["issue develop"] = "fetch",
  ["repo sync"] = "fetch",
}

---Only these get a token: gh would give one of its variables to any host.
---@param survey Survey
---@return string[] the usual one first
local function users_hosts(survey)
  local hosts = { survey.env.GH_HOST ~= "" and survey.env.GH_HOST or nil }
  local listing = survey:users_file(survey.places:in_use("$GH_CONFIG_DIR/hosts.yml"))
  for host in ("\n" .. listing):gmatch("\n[\"']?([%w.:-]+)[\"']?:%s") do
    hosts[#hosts + 1] = host
  end
  return tables.append(hosts, { "github.com" })
end

---@param words Words
---@return string?
local function named_host(words)
  local repo = words.options["-R"] or words.options["--repo"] or words[1] == "repo" and words[3]
  local link = url.parse(type(repo) == "string" and repo or words[3] or words[2] or "")
  local hostname = words.options["--hostname"]
  return type(hostname) == "string" and hostname
    or link and target.format(link.host, link.port)
    or type(repo) == "string" and repo:match("^([^/]+)/[^/]+/[^/]+$")
    or nil
end

---@param remotes Remotes
---@param known string[]
---@return string?
local function host_of_remotes(remotes, known)
  for _, name in ipairs(remotes:names()) do
    local remote = url.of_remote(remotes:addresses(name, "fetch")[1])
    local host = remote and remotes:place_of(remote).host:gsub("^ssh%.github%.com$", "github.com")
    if tables.contains(known, host) then
      return host
    end
  end
end

---@param survey Survey
---@param command rules.Command
return function(survey, command)
  local words, known = read_words(command, 2, VALUED), users_hosts(survey)
  local remotes, needs = git.remotes(survey, survey.folder), survey.needs
  local host = named_host(words)
    or survey.env.GH_HOST ~= "" and survey.env.GH_HOST
    or host_of_remotes(remotes, known)
    or known[1]
  local to, is_users = target.parse(host), tables.contains(known, host)
  if not to then
    return
  end
  local place = target.format(to.host, to.port or 443)
  needs:open(place, is_users)
  if host == "github.com" then
    survey:open_usual_hosts("gh")
  elseif host:find("%.ghe%.com$") then
    needs:open("api." .. place)
  end
  if is_users then
    needs:log_in({ kind = "gh", place = place })
  end
  local action = table.concat(words, " ", 1, math.min(#words, 2))
  for _, name in ipairs(USES_GIT[action] and remotes:names() or {}) do
    remotes:add(name, USES_GIT[action])
  end
  local config = survey:users_file(survey.places:in_use("$GH_CONFIG_DIR/hosts.yml"))
    .. survey:users_file(survey.places:in_use("$GH_CONFIG_DIR/config.yml"))
  if action == "repo clone" and is_users and config:find("git_protocol: *ssh") then
    remotes:add(("git@%s:"):format(to.host), "fetch", true)
  end
end
