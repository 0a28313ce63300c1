-- One step of a project's plan: exactly its argv, unattended, with the network only if
-- `meta.access` is "network". `data.tail` is what to show when it goes wrong.
local lx = require "luaexec"

local TAIL_LINES = 20

local REGISTRY_CREDENTIALS = {
  "NPM_TOKEN",
  "NODE_AUTH_TOKEN",
  "NPM_CONFIG_*",
  "npm_config_*",
  "YARN_NPM_*",
  "PIP_*INDEX_URL",
  "UV_*INDEX*",
  "POETRY_HTTP_BASIC_*",
  "CARGO_REGISTRIES_*",
  "GOPROXY",
}

local SAME_TOOL = { npx = "npm", uvx = "uv" }

---@param request Request
local function online(request)
  return request.meta.access == "network"
end

---A cache for each tool, so that a project's tests cannot plant what its installer will trust.
---@param request Request
local function tool_name(request)
  local program = request.argv and request.argv[1]:match("[%w_][%w_.+-]*$")
  return SAME_TOOL[program] or program or true
end

---@param text string
---@return string[]
local function last_lines(text)
  local lines = {}
  for line in text:gmatch("[^\n]+") do
    lines[#lines + 1] = line:match("^.*%S")
  end
  return table.move(lines, math.max(1, #lines - TAIL_LINES + 1), #lines, 1, lx.json.list())
end

---@param argv string[]
local function advice_on_timeout(argv)
  local words = {}
  for index, word in ipairs(argv) do
    words[index] = lx.quote(word)
  end
  return "The step timed out, and may be waiting for input. Run it by hand: "
    .. table.concat(words, " ")
end

return {
  extends = "readonly",
  shell = false,
  stdin = false,
  timeout = "10m",
  max_timeout = false,
  capture = { limit = "256k" },

  before = function(request)
    request.tty = false -- a terminal invites questions that nobody will answer
  end,

  sandbox = {
    write = { "." },
    protect = function(request)
      local git = lx.git_paths(request.workspace)
      return table.move(git.protect, 1, #git.protect, #git.folders + 1, git.folders)
    end,
    cache = tool_name,
    network = online,
  },

  env = {
    keep = function(request)
      return online(request) and REGISTRY_CREDENTIALS or nil
    end,
    remove = { "NPM_CONFIG_CACHE" }, -- npm reads its settings in either case
    set = {
      UV_CACHE_DIR = "{{cache}}/uv",
      UV_PYTHON_INSTALL_DIR = "{{cache}}/uv-python",
      npm_config_cache = "{{cache}}/npm",
      GOMODCACHE = "{{cache}}/go-mod",
      GOCACHE = "{{cache}}/go-build",
      npm_config_update_notifier = "false",
      GOTELEMETRY = "off",
    },
  },

  after = function(result, request)
    local tail = last_lines(result.stdout .. "\n" .. result.stderr)
    if result.status == "error" then
      tail[#tail + 1] = result.message
    elseif result.status == "timeout" then
      tail[#tail + 1] = advice_on_timeout(request.argv)
    end
    result.data = { tail = tail }
  end,
}
