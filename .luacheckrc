std = "lua54"
max_line_length = 100
self = false
exclude_files = { "build*/" }
-- Declarations for editors name parameters that no body uses.
files["lua/types"] = { unused_args = false }
