-- The programs that are told their host on the command line.
local read_words = require "luaexec.logins.needs.words"
local ssh = require "luaexec.logins.ssh"
local target = require "luaexec.net.target"
local url = require "luaexec.logins.url"

local addressed = {}

local VALUED = {
  curl = [[
    -A -b -c -C -d -D -e -E -F -H -K -m -o -r -T -u -w -x -X -y -Y -z --cacert --cert --config
    --connect-timeout --cookie --cookie-jar --data --data-binary --data-raw --data-urlencode
    --dump-header --form --header --json --key --limit-rate --max-redirs --max-time --noproxy
    --output --output-dir --proto --proxy --range --referer --request --resolve --retry
    --retry-delay --upload-file --user --user-agent --write-out
  ]],
  wget = [[
    -a -A -e -i -l -o -O -P -R -t -T -U -w --directory-prefix --header --output-document
    --output-file --password --post-data --post-file --referer --timeout --tries --user --user-agent
  ]],
  ssh = "-B -b -c -D -E -e -F -I -i -J -L -l -m -O -o -p -Q -R -S -W -w",
  scp = "-c -D -F -i -J -l -o -P -S -X",
}

-- Where a host is known to send its downloads.
local REDIRECTS = {
  ["github.com:443"] = { "codeload.github.com:443", "*.githubusercontent.com:443" },
  ["huggingface.co:443"] = { "*.hf.co:443" },
}

---@param needs Needs
---@param place string
---@param is_users boolean?
function addressed.open_download(needs, place, is_users)
  needs:open(place, is_users)
  for _, other in ipairs(REDIRECTS[place] or {}) do
    needs:open(other)
  end
end

---An expansion or a `?` after the host leaves that known.
---@param survey Survey
---@param command rules.Command
---@param program "curl"|"wget"
function addressed.add_download(survey, command, program)
  local words = read_words({ argv = command.argv }, 2, VALUED[program])
  local named = words.options["--url"]
  if type(named) == "string" then
    words[#words + 1] = named
  end
  for _, word in ipairs(words) do
    local link = url.parse(word)
    local bare = not link and word:find("^[%w-]+%.[%w.-]+") and url.parse("http://" .. word)
    link = link or bare or nil
    if link then
      addressed.open_download(survey.needs, url.place(link))
    end
    if bare and not bare.port then -- where nearly every site sends it on to
      addressed.open_download(survey.needs, target.format(bare.host, 443))
    end
  end
end

---They get the host, and no login.
---@param survey Survey
---@param command rules.Command
---@param program "ssh"|"scp"
function addressed.add_shell(survey, command, program)
  local words = read_words(command, 2, VALUED[program], program == "ssh" and 1 or nil)
  local port = words.options[program == "ssh" and "-p" or "-P"]
  for _, word in ipairs(words) do
    local remote = url.of_remote(program == "ssh" and not word:find("://") and word .. ":" or word)
    if remote then
      remote.port = target.parse("x:" .. tostring(port)) and tonumber(port) or remote.port
      local to = ssh.resolve(survey.outside, survey:git_settings("/"), remote)
      survey.needs:open(target.format(to.host, to.port), to.host ~= remote.host:lower())
    end
  end
end

return addressed
