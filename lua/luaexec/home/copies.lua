-- Keeps the copies of settings files that a sandbox shows, in the workspace's state.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local git_config = require "luaexec.home.git_config"
local must = require "luaexec.base.must"
local paths = require "luaexec.base.paths"
local state = require "luaexec.workspace.state"
local tables = require "luaexec.base.tables"

local files = core.files

local copies = {}

---Commands that start side by side write the same text, so any of them may win.
---@param path string
---@param text string
---@return string path
function copies.write(path, text)
  if disk.read(path, #text + 1) ~= text then
    local draft = ("%s/%x.draft"):format(disk.make_folders(paths.parent(path)), math.random(0))
    if files.type(path) == "directory" then -- a command's work, in its cache
      disk.remove_tree(path)
    end
    local file <close> = must(files.open(draft, "create"))
    disk.write_all(file, text)
    must(files.rename(draft, path))
  end
  return path
end

---@param folder string the workspace's state
---@return string
function copies.folder(folder)
  return folder .. "/settings"
end

---Files that lay side by side still do.
---@param folder string
---@param original string
---@param variant string? for a second copy
---@return string
local function place_for(folder, original, variant)
  local key = state.key(paths.parent(original) .. (variant or ""))
  return ("%s/%s/%s"):format(copies.folder(folder), key, original:match("[^/]*$"))
end

---@param folder string the workspace's state
---@param file { written: string, text: string }
---@return string path
function copies.of(folder, file)
  return copies.write(place_for(folder, file.written), file.text)
end

---git takes one file in place of its two, and from there its includes need other names.
---@param folder string
---@param configs SettingsFile[]
---@param chosen string? the file that GIT_CONFIG_GLOBAL names
---@param copy_of table<string, string> gets each file's copy
---@return string path
local function of_git(folder, configs, chosen, copy_of)
  local moved, texts = {}, {}
  for _, file in ipairs(configs) do
    moved[file.path] = place_for(folder, file.path, "\0moved")
  end
  for _, file in ipairs(configs) do
    local text = git_config.moved(file.text, file.written, function(included)
      return moved[paths.resolve(included)]
    end)
    copy_of[file.written] = copies.write(moved[file.path], text)
    local is_global = file.written == chosen or not chosen and not file.is_included
    texts[#texts + 1] = is_global and text:gsub("^\xef\xbb\xbf", "") or nil
  end
  return copies.write(place_for(folder, "/gitconfig", chosen), table.concat(texts, "\n"))
end

---@param folder string
---@param name string a variable for the first of these files, or for the folder of all
---@param own SettingsFile[] one tool's
---@param places Places
---@return string? value
local function of_tool(folder, name, own, places)
  local named = places:in_use("$" .. name)
  local is_folder = named and named ~= own[1].written and paths.within(own[1].written, named)
  if not is_folder then
    local is_in_use = not places:variable(name) or named == own[1].written
    return is_in_use and own[1].has_secrets and copies.of(folder, own[1]) or nil
  end
  return paths.parent(place_for(folder, own[1].written))
end

---For an engine that cannot put a copy in a file's place: the variables that lead tools to them.
---@param folder string the workspace's state
---@param settings SettingsFile[]
---@param places Places
---@return table<string, string> variables
---@return table<string, string> copy_of each file of a tool that has a secret in any
function copies.variables(folder, settings, places)
  local variables, copy_of, by_tool, with_secrets = {}, {}, {}, {}
  for _, file in ipairs(settings) do
    by_tool[file.tool] = tables.append(by_tool[file.tool] or {}, { file })
    with_secrets[file.tool] = with_secrets[file.tool] or file.has_secrets or nil
  end
  for tool in pairs(with_secrets) do
    local own, name = by_tool[tool], places.tools[tool].settings_variable
    for _, file in ipairs(own) do
      copy_of[file.written] = copies.of(folder, file)
    end
    if tool == "git" then
      local chosen = places:variable("GIT_CONFIG_GLOBAL")
      variables.GIT_CONFIG_GLOBAL = of_git(folder, own, chosen, copy_of)
    elseif name then
      variables[name] = of_tool(folder, name, own, places)
    end
  end
  return variables, copy_of
end

return copies
