-- The registries that a package manager will talk to, by the table of tools.
local addressed = require "luaexec.logins.needs.addressed"
local git = require "luaexec.logins.needs.git"
local glob = require "luaexec.base.glob"
local paths = require "luaexec.base.paths"
local read_words = require "luaexec.logins.needs.words"
local registries = require "luaexec.logins.registries"
local registry_logins = require "luaexec.logins.tokens.registry"
local tables = require "luaexec.base.tables"
local url = require "luaexec.logins.url"

-- These run the program that their first operand names.
local LAUNCHERS = tables.set("npx bunx pnpm yarn python")
local MOST_FILES = 16

local VALUED = [[
  -C -F -w --config --cwd --dir --directory --filter --prefix --project --registry --workspace
]]

-- Of a program and its operands. `pnpm deploy` only copies, and a package may have any name.
local PUBLISHES = {
  "^%S+ publish ",
  "^cargo %+%S+ publish ",
  "^yarn npm publish ",
  "^yarn workspace %S+ npm publish ",
  "^gem push ",
  "^mvnw? .*%f[%S]deploy[ :]",
}

---@param command rules.Command
---@return true?
local function publishes(command)
  local operands = table.concat(read_words(command, 2, VALUED), " ")
  local line = ("%s %s "):format(command.argv[1]:match("[^/]*$"), operands)
  for _, pattern in ipairs(PUBLISHES) do
    if line:find(pattern) then
      return true
    end
  end
end

---@param command rules.Command
---@return table<string, true> its program, the one that this runs, and "PROGRAM SUBCOMMAND"
local function names_of(command)
  local program, operand = command.argv[1]:match("[^/]*$"):gsub("[%d.]+$", ""), nil
  for index = #command.argv, 2, -1 do
    operand = not command.argv[index]:find("^%-") and command.argv[index] or operand
  end
  local names = { [program] = true, [program .. " " .. (operand or "")] = true }
  names[LAUNCHERS[program] and operand or program] = true
  return names
end

---@param survey Survey
---@param command rules.Command
---@return string
local function folder_of(survey, command)
  local moves = tables.set("-C --prefix --cwd --dir --directory --project")
  for index, word in ipairs(command.argv) do
    local option, value = word:match("^(%-[^=]+)=?(.*)")
    if moves[option] then
      value = value ~= "" and value or command.argv[index + 1] or "."
      return (paths.resolve(paths.absolute(value, survey.folder)))
    end
  end
  return survey.folder
end

---@param found Registry[]
---@param survey Survey
---@param path string
local function add_project_file(found, survey, path)
  tables.append(found, registries.in_file(survey:project_file(path), path:match("[^/]*$")))
end

---What the project and the line name.
---@param survey Survey
---@param command rules.Command
---@param spec KnownRegistries
---@return Registry[]
local function of_project(survey, command, spec)
  local found, folder = {}, folder_of(survey, command)
  for name, value in survey.line:gmatch("%f[%w_]([%w_]+)=(%S+)") do
    for _, pattern in ipairs(spec.variables or {}) do
      tables.append(
        found,
        glob.matches(pattern, name) and registries.in_variable(name, value) or nil
      )
    end
  end
  repeat
    for _, name in ipairs(spec.files or {}) do
      add_project_file(found, survey, paths.join(folder, name))
    end
    folder = paths.parent(folder)
  until folder == "/" or not paths.within(folder, survey.top)
  return found
end

---@param survey Survey
---@param command rules.Command
---@return Registry[]
local function of_arguments(survey, command)
  local found, argv, files = {}, command.argv, 0
  for index = 2, #argv do
    local option = argv[index]:match("^%-%-([%w-]+)=") or argv[index - 1]:match("^%-+([%w-]+)$")
    tables.append(found, registries.in_variable(option or "", argv[index]))
    if (option == "r" or option == "requirement") and files < MOST_FILES then
      files = files + 1
      add_project_file(found, survey, paths.absolute(argv[index]:gsub("^%-.-=", ""), survey.folder))
    end
  end
  return found
end

---Whether one of them takes the place of the tool's usual registry.
---@param found Registry[]
---@param tool KnownTool
---@return boolean
local function replaces_usual(found, tool)
  local is_replaced = false
  for _, registry in ipairs(found) do
    if tables.contains(assert(tool.registries).main or {}, (registry.key:gsub("^%-+", ""))) then
      is_replaced = not tables.contains(tool.hosts or {}, registry.url.host)
    end
  end
  return is_replaced
end

---@param survey Survey
---@param found Registry[]
---@param is_users boolean
local function open_all(survey, found, is_users)
  local seen = {}
  for _, registry in ipairs(found) do
    local is_git = registry.is_git or registry.url.scheme == "ssh"
    local path = is_git and registry.url.path:gsub("[@#?].*", "") or ""
    local place = url.place(registry.url)
    if not seen[place .. path] and is_git then
      local remote = tables.overlay(registry.url, { path = path })
      git.remotes(survey, "/"):add_url(remote, "fetch", is_users)
    end
    if not seen[place] and registry.url.scheme ~= "ssh" then
      addressed.open_download(survey.needs, place, is_users)
    end
    seen[place], seen[place .. path] = true, true
  end
end

---@param survey Survey
---@param command rules.Command
---@param name string the tool's
local function add_tool(survey, command, name)
  local tool, needs = survey.places.tools[name], survey.needs
  local users = survey:users_registries(name)
  local others =
    tables.append(of_project(survey, command, tool.registries), of_arguments(survey, command))
  open_all(survey, users, true)
  open_all(survey, others, false)
  if not replaces_usual(tables.append(tables.copy(users), others), tool) then
    survey:open_usual_hosts(name)
  end
  local may_write = publishes(command)
  for _, place in ipairs(needs.allow) do
    local login = { kind = "registry", tool = name, place = place, may_write = may_write }
    if registry_logins(survey, login)[1] then
      needs:open(place, true) -- the user's own files name it
      needs:log_in(login)
    end
  end
end

---@param survey Survey
---@param command rules.Command
return function(survey, command)
  local names = names_of(command)
  for _, name in ipairs(tables.sorted_keys(survey.places.tools)) do
    local spec, applies = survey.places.tools[name].registries or {}, false
    for _, program in ipairs(spec.programs or {}) do
      applies = applies or names[program]
    end
    if applies then
      add_tool(survey, command, name)
    end
  end
end
