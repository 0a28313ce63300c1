-- Tells whether a search could show a line of a file. Each test only errs towards yes.
local searches = {}

---@param glob any that the names of the searched files have to match
---@param path string
---@return boolean
function searches.may_select(glob, path)
  local start, endings = tostring(glob):match("^(.*)%.{?([%w,]+)}?$")
  if not start or start:find("[!,%s]") or endings:find(",") and not glob:find("%.%b{}$") then
    return true
  end
  return ("," .. endings:lower() .. ","):find(
    ("," .. path:match("[^./]*$") .. ","):lower(),
    1,
    true
  ) ~= nil
end

---@param regex string
---@return string? what is left if all that need not be in a match gives way to spaces
local function required_text(regex)
  local text = regex:gsub("\\[%pbBdDsSwWnt ]", " ")
  if text:find("\\") or text:find("%(%?") or text:find("%[%^?%]") then
    return nil
  end
  text = text:gsub("%b[]", " "):gsub("%b()", " "):gsub("%b{}", "?"):gsub("[%w_][?*]", " ")
  return not text:find("[][(){}]") and text or nil
end

---@param regex any
---@param contents string
---@return boolean false if each of its alternatives needs a word that is not there
function searches.may_match(regex, contents)
  local required, lowered = type(regex) == "string" and required_text(regex), contents:lower()
  if not required then
    return true
  end
  for alternative in required:lower():gmatch("[^|\n]*") do
    local lacks_a_word = false
    for word in alternative:gmatch("[%w_]+") do
      lacks_a_word = lacks_a_word or not lowered:find(word, 1, true)
    end
    if not lacks_a_word then
      return true
    end
  end
  return false
end

return searches
