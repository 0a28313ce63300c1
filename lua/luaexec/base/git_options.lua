-- The options before git's subcommand that take the next word as a value, apart from `-C`.
return "-c --git-dir --work-tree --namespace --config-env --attr-source"
