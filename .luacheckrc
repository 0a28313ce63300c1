std = "lua54"
max_line_length = 100
self = false
exclude_files = { "build*/" }
max_comment_line_length = 120
