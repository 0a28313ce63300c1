std = "lua54"
max_line_length = 100
self = false
exclude_files = { "build*/" }
max_comment_line_length = 120
files["lua/types/settings.lua"] = { max_comment_line_length = false }
files["packaging/luacats/luaexec_settings.lua"] = { max_comment_line_length = false }
files["lua/luaexec/policy/schema.lua"] = { max_line_length = 110 } -- a table, laid out by hand
-- Commands and policies in tests read best unbroken.
files["tests"] = { max_line_length = 125 }
