-- Redirections: a descriptor, an operator and a target.
local lazy = require "luaexec.base.lazy"
local scanner = require "luaexec.shell.scanner"
local word = require "luaexec.shell.word"

local heredoc = lazy "luaexec.shell.heredoc"

local find, match, skip_blanks = string.find, string.match, scanner.skip_blanks

---@class shell.Redirection
---@field fd string as written before the operator, often ""
---@field op string
---@field target string for a heredoc, its body
---@field shape shell.Shape|false

-- stylua: ignore
local OPERATORS = {
  ["<"] = true, ["<&"] = true, ["<>"] = true, ["<<"] = true, ["<<-"] = true, ["<<<"] = true,
  [">"] = true, [">&"] = true, [">|"] = true, [">>"] = true, ["&>"] = true, ["&>>"] = true,
}

---Steps over the redirection operator at the cursor, if there is one.
---@param p shell.Parser
---@return string? fd
---@return string? op
local function read_operator(p)
  local text = p.text
  local fd = match(text, "^{[%a_][%w_]*}", p.pos) or match(text, "^%d*", p.pos)
  local start = p.pos + #fd
  local op = match(text, "^[<>&][<>&|]?[<>-]?", start) or ""
  while op ~= "" and not OPERATORS[op] do
    op = op:sub(1, -2)
  end
  local is_substitution = #op == 1 and find(text, "^%(", start + 1)
  if op == "" or is_substitution or (fd ~= "" and find(op, "^&")) then
    return nil
  end
  p.pos = start + #op
  return fd, op
end

---@param p shell.Parser
---@param redirection shell.Redirection
local function read_target(p, redirection)
  local op = redirection.op
  local duplicates = op == ">&" or op == "<&"
  skip_blanks(p)
  if op == "<<" or op == "<<-" then
    heredoc.announce(p, redirection)
  elseif duplicates and scanner.accept(p, "-") then -- a token of its own: `>&-x` passes x
    redirection.target = "-"
  else
    local target, shape = word.expect(p)
    redirection.target, redirection.shape = target, shape
    if duplicates and find(shape and shape.fixed or target, "[$`(]") then
      scanner.doubt(p, "bash expands the target of `>&` twice")
    end
  end
end

---Reads the redirection at the cursor, if there is one.
---@param p shell.Parser
---@param command shell.Command
---@return boolean
return function(p, command)
  local fd, op = read_operator(p)
  if not (fd and op) then
    return false
  end
  local redirection = { fd = fd, op = op, target = "", shape = false }
  read_target(p, redirection)
  command.redirections = command.redirections or {}
  table.insert(command.redirections, redirection)
  if find(fd, "^{") then
    scanner.assigns(p, fd:sub(2, -2))
  end
  -- To sh, `10>` is a word and a `>`, and `&>` ends one command and begins the next.
  local splits = find(op, "^&") and skip_blanks(p) and not find(p.text, "^[\n;&|()]", p.pos)
  if #fd > 1 or splits then
    scanner.bash_only(p, fd .. op)
  end
  return true
end
