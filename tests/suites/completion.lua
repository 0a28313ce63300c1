-- Completion agrees with the parsers of the command line, and works in each real shell.
local hosts = require "support.hosts"
local lu = require "luaunit"
local scene = require "support.scene"

local tables = require "luaexec.base.tables"

local suite = scene.suite()

local CLI = "lua/luaexec/frontends/cli/"

-- The kind of name, and the set of words, that the program offers for the last of these.
function suite:offered(...)
  local said = hosts.succeeds(self, { scene.program, "completion", "--", ... })
  local kind, words = said:match("^(%l+)\n(.*)")
  return tables.set(words), kind
end

local function options_in(file)
  local options = tables.set(table.concat(hosts.names(CLI .. file, '%["(%-[%w-]+)"%]'), " "))
  options["-h"] = nil
  return options
end

function suite:test_every_subcommand_and_policy_is_offered()
  local expected = require("luaexec.policy.source").shipped_names()
  for name in hosts.source(CLI .. "init.lua"):match("SUBCOMMANDS = (%b{})"):gmatch("\n  (%l+) =") do
    expected[#expected + 1] = name
  end
  lu.assertEquals({ self:offered("") }, { tables.set(table.concat(expected, " ")), "policies" })
end

function suite:test_the_options_are_those_that_the_parsers_know()
  lu.assertEquals(self:offered("-"), options_in("options.lua"))
  lu.assertEquals(self:offered("serve", "-"), options_in("options.lua"))
  lu.assertEquals(self:offered("setup", "claude", "-"), options_in("setup.lua"))
  lu.assertEquals(
    tables.overlay(self:offered("log", "-"), (self:offered("undo", "-"))),
    options_in("history_words.lua")
  )
end

function suite:test_an_offer_follows_the_place_in_the_line()
  for line, expected in pairs({
    ["--kind _"] = "words exec seed",
    ["--ask-by _"] = "words hook none",
    ["--timeout _"] = "words none",
    ["--env _"] = "words",
    ["--grant _"] = "words",
    ["--no-seed-commands readonly _"] = "programs",
    ["--cwd=_"] = "folders",
    ["check -C _"] = "folders",
    ["check --json readonly _"] = "programs",
    ["readonly -- _"] = "programs",
    ["readonly ls -_"] = "files",
    ["test agent one.lua _"] = "files",
    ["serve agent _"] = "words",
    ["hook _"] = "words claude codex gemini opencode",
    ["grants -C . _"] = "words lua remove",
    ["doctor _"] = "words apparmor",
    ["completion _"] = "words bash fish zsh",
    ["log -n 3 _"] = "files",
    ["diff --color=a_"] = "words --color=always --color=auto --color=never",
  }) do
    local words = {}
    for word in line:gmatch("%S+") do
      words[#words + 1] = word:gsub("_", "")
    end
    local offered, kind = self:offered(table.unpack(words))
    lu.assertEquals(
      table.concat(tables.append({ kind }, tables.sorted_keys(offered)), " "),
      expected,
      line
    )
  end
end

function suite:test_the_ids_in_the_history_are_offered()
  lu.assertEquals(self:offered("undo", ""), {})
  local _, result = self:succeeds('{ history = true, sandbox = { write = { "." } } }', "touch file")
  local ids = tables.set(result.id:sub(1, 8))
  lu.assertEquals(self:offered("undo", "--since", ""), ids)
  lu.assertEquals(self:offered("diff", "-C", self.workspace, ""), ids)
  lu.assertEquals(self:offered("diff", "-C", self.outside, ""), {})
end

function suite:test_an_unknown_shell_is_an_error()
  local outcome = self:luaexec({ "completion", "csh" })
  lu.assertEquals({ outcome.exit_code, outcome.stdout }, { 125, "" })
  lu.assertStrContains(outcome.stderr, "usage: luaexec completion bash|zsh|fish")
end

-- How each shell starts, and loads the script.
local SHELLS = {
  bash = { "bash --norc", "source <(luaexec completion bash)" },
  zsh = { "zsh -f", "autoload compinit; compinit -uD; source <(luaexec completion zsh)" },
  zsh_from_fpath = {
    "zsh -f",
    "luaexec completion zsh >~/_luaexec; fpath+=(~); autoload compinit; compinit -uD",
  },
  fish = { "fish --no-config", "luaexec completion fish | source" },
}

-- What is typed before a tab, and the words that the program then gets.
local TYPED = {
  { "doct", "doctor" },
  { "check --js", "check,--json" },
  { "check --json my", "check,--json,my policy.lua" },
  { "--env A=http://b reado", "--env,A=http://b,readonly" },
  { "diff --color=al", "diff,--color=always" },
  { "-C fol\tinn", "-C,folder/inner" },
  { "readonly only-pro", "readonly,only-program" },
  { "readonly cat no", "readonly,cat,notes" },
}

-- It stands for luaexec: completion is real, and a finished line is only shown.
local STAND_IN = [[
#!/bin/sh
[ "$1" != completion ] || exec %s "$@"
IFS=,; words="$*"; echo "got<${words%%/}>"
]]

for name, shell in pairs(SHELLS) do
  suite["test_a_tab_completes_in_" .. name] = function(self)
    self:needs(shell[1]:match("%l+"))
    self:write("~/bin/luaexec", STAND_IN:format(scene.program))
    self:sh([[touch 'my policy.lua' 'my notes' notes folio ~/bin/only-program
      mkdir -p folder/inner ~/.local/share/fish/generated_completions; chmod +x ~/bin/*]])
    local session = self:on_terminal("PATH=~/bin:$PATH TERM=vt100 exec " .. shell[1])
    session.type(shell[2] .. "; luaexec loaded\n")
    session.expect("got<loaded>")
    for _, case in ipairs(TYPED) do
      session.type("luaexec " .. case[1] .. "\t\n")
      session.expect("got<" .. case[2] .. ">")
    end
  end
end

return suite
