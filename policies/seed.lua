-- For the commands that fill a model's context before its first turn: `readonly`, where every
-- command is a seed, and so yields either its data or a message, never a diagnostic posing as data.
return {
  extends = "readonly",
  seed = true,
  max_timeout = "10m", -- a seed that names no time gets 60 s

  before = function(request)
    if request.kind == "exec" then
      request.kind = "seed"
    end
  end,
}
