std = "lua54"
max_line_length = 100
self = false
exclude_files = { "build*/" }
max_comment_line_length = 120
-- Commands and policies in tests read best unbroken.
files["tests"] = { max_line_length = 125 }
