-- Reads a request's journal. src/history/journal.h has its layout.
local core = require "luaexec.core"
local loop = require "luaexec.base.loop"

---A Version too, if anything was at its path.
---@class Note: Version
---@field kind string
---@field serial integer
---@field path string
---@field key integer of its inode, among all file systems

local journal = {}

local HEAD = "<BBI2I4i8I4I4i8i8i8i8"
local HEAD_SIZE = HEAD:packsize()

-- stylua: ignore
local KINDS = {
  [0] = "see", "redate", "append", "write", "create", "arrive", "remove", "move", "exchange",
  "sum_up", "settle", "cancel",
}
local KEPT_COPY, KEPT_LINK = 1, 2
local TYPES = { "pipe", "device", [4] = "directory", [6] = "device", [8] = "file", [10] = "link" }
TYPES[12] = "socket"
local PERMISSIONS = tonumber("7777", 8)

---What was seen before a change that failed still holds. A link to a file that has stayed does not.
---So its notes become a "glimpse", which only says what was there, or "void", which says nothing.
---@param notes Note[]
---@param first integer a serial
---@param is_link table<Note, boolean>
local function cancel(notes, first, is_link)
  for index = #notes, 1, -1 do
    local note = notes[index]
    if note.serial >> 32 == first >> 32 and note.kind ~= "settle" then
      if note.serial < first then
        return
      end
      note.kind = (note.kind == "sum_up" or note.kind == "arrive") and "void" or "glimpse"
      note.kept = not is_link[note] and note.kept or nil
    end
  end
end

---@param text string
---@param folder string that has the kept files
---@return Note[] as far as they are whole
---@return integer length of those
function journal.parse(text, folder)
  local notes, is_link, at, name = {}, {}, 1, folder:gsub("%%", "%%%%") .. "/%016x"
  while at + HEAD_SIZE - 1 <= #text do
    local kind, keeping, text_size, path_size, serial, mode, links, device, inode, size, modified =
      HEAD:unpack(text, at)
    local start = at + HEAD_SIZE
    at = start + path_size + text_size
    local names_end = TYPES[mode >> 12] == "link" and at or start + path_size
    local is_wiped = serial == 0 or names_end > start and text:byte(names_end - 1) == 0
    if at - 1 > #text or not KINDS[kind] or is_wiped then -- a power cut can leave zeros
      return notes, start - HEAD_SIZE - 1
    end
    ---@type Note
    local note = {
      kind = KINDS[kind],
      serial = serial,
      path = text:sub(start, start + path_size - 1),
      type = TYPES[mode >> 12],
      mode = mode & PERMISSIONS,
      links = links,
      key = inode ~ device << 44,
      inode = inode,
      size = size,
      modified = modified,
      kept = (keeping == KEPT_COPY or keeping == KEPT_LINK) and name:format(serial) or nil,
    }
    if note.type == "link" or note.kind == "append" then
      note[note.type == "link" and "target" or "ends"] = text:sub(start + path_size, at - 1)
    end
    if note.kind == "cancel" then
      cancel(notes, serial, is_link)
    else
      notes[#notes + 1], is_link[note] = note, keeping == KEPT_LINK or nil
    end
    loop.share()
  end
  return notes, at - 1
end

---For a journal that is still growing.
---@param path string
---@param offset integer
---@param folder string that has the kept files
---@return Note[] those from the offset on
---@return integer offset of the first that has not been read
function journal.read_on(path, offset, folder)
  local file <close> = core.files.open(path, "read")
  local chunks = {}
  local chunk = file and file:seek(offset) and core.read(file)
  while chunk and chunk ~= "" do
    chunks[#chunks + 1], chunk = chunk, core.read(file --[[@as core.Descriptor]])
  end
  local notes, length = journal.parse(table.concat(chunks), folder)
  return notes, offset + length
end

---The upper half of a serial names a recorder, and the lower counts its notes. No serial is 0.
---@return integer a first one, which recorders in other processes are unlikely to have
function journal.new_serial()
  return (math.random(0) >> 33 | 1) << 32
end

return journal
