-- Secrets in the workspace and in variables: kept from the output, and safe from a rewrite.
local lu = require "luaunit"
local scene = require "support.scene"
local serve = require "support.server"

local suite = scene.suite()

local SECRET = "s3cr3t/Value+0123456789=abc"

local DOTENV = ([[
PORT=3000
export API_KEY="%s" # from the dashboard
DATABASE_URL=postgres://app:postgres@localhost/app
# OLD_TOKEN=0123456789abcdef
DB_PASSWORD=hunter2
PRIVATE_KEY="-----BEGIN PRIVATE KEY-----
AAAA0123456789abcdefAAAA
BBBB0123456789abcdefBBBB
-----END PRIVATE KEY-----"
USE_AUTH=true
]]):format(SECRET)

local SHOWN = [[
PORT=3000
export API_KEY="[REDACTED]" # from the dashboard
DATABASE_URL=postgres://app:[REDACTED]@localhost/app
# OLD_TOKEN=[REDACTED]
DB_PASSWORD=[REDACTED]
PRIVATE_KEY="-----BEGIN PRIVATE KEY-----
[REDACTED]
[REDACTED]
-----END PRIVATE KEY-----"
USE_AUTH=true
]]

function suite:test_a_program_reads_dotenv_and_the_model_does_not()
  self:write(".env", DOTENV)
  local printed, result = self:succeeds("workspace", "cat .env; . ./.env; echo ${#API_KEY}")
  lu.assertEquals({ printed, result.redactions }, { SHOWN .. #SECRET .. "\n", 6 })
  self:write(".env", "\xef\xbb\xbfA_TOKEN='" .. SECRET .. "'\r\n" .. DOTENV:gsub("\n", "\r\n"))
  lu.assertEquals(self:succeeds("workspace", "tr -d '\\r' <.env | tail -n +2"), SHOWN)
end

function suite:test_they_are_found_near_the_top_and_where_a_command_points()
  local names =
    { ".env.local", "apps/web/.env", "deploy/prod.env", ".envrc", "a/b/c/d/e/.env", ".env.example" }
  for index, name in ipairs(names) do
    self:write(name, ("A_TOKEN=0123456789-%d\n"):format(index))
  end
  self:write(".npmrc", "//example.com/:_authToken=0123456789-npm\n")
  local printed = self:succeeds("readonly", "grep -rh 0123456789 . | sort # a/b/c/d/e")
  lu.assertEquals(printed:gsub("[^\n]*=%[REDACTED%]\n", ""), "A_TOKEN=0123456789-6\n")
  printed = self:succeeds("readonly", "cat .env", { flags = { "--cwd", "a/b/c/d/e" } })
  lu.assertEquals(printed, "A_TOKEN=[REDACTED]\n")
end

function suite:test_secrets_are_found_however_people_write_them()
  self:write(
    ".env",
    [[
A_PASSWORD='$uperMadeup1'
B_TOKEN=${B_TOKEN:-madeup2345}
PASSPHRASE="please export madeup 3 words"
APP_KEYS=madeup4567,madeup8901
MAIL_PW=madeup5
A_URL=postgres://app:madeup/6+abc@db/app
B_URL=app:madeup7890@tcp(db:3306)/app
STRIPE=sk_test_madeup8901234567890
]]
  )
  self:sh(
    "git init -q; git remote add a https://ghp_madeup9012345678901234:x-oauth-basic@example.com/a"
  )
  lu.assertNotStrContains(self:succeeds("readonly", "cat .env; git remote -v"):lower(), "madeup")
end

function suite:test_ordinary_values_in_dotenv_garble_nothing()
  self:write(
    ".env",
    [[
POSTGRES_PASSWORD=my_project
AUTH_SERVICE_URL=http://localhost:4000
PARTITION_KEY=created_at
TOKEN_EXPIRES=86400000
DB_PASSWORD=12345678
API_KEY_HEADER=X-API-Key
AUTH_REDIRECT=/dashboard
TLS_KEY=certs/server.key
]]
  )
  local source =
    "my_project http://localhost:4000/api created_at 86400000 0123456789 X-API-Key /dashboard certs/server.key"
  self:write("source", source)
  lu.assertEquals(self:succeeds("readonly", "cat source"), source)
end

function suite:test_redaction_confirms_no_guess_at_what_a_command_cannot_read()
  self:write("~/.private", "A_TOKEN=0123456789abcdefghij\n")
  self:sh("ln -s ~/.private .env")
  local guess = "echo 0123456789abcdefghij; printf 9876543210ab | od -An -tx1 | tr -d ' '"
  local _, result =
    self:succeeds("workspace", guess, { env = { B_TOKEN = "9876543210abcdefghij" } })
  lu.assertEquals(result.redactions, 0)
end

function suite:test_awkward_files_hold_up_no_request()
  self:write(".npmrc", (("-"):rep(4090) .. "\n"):rep(16))
  self:write(
    ".env",
    "X_HEADERS=a=" .. ("a"):rep(40000) .. " b\nA_TOKEN=" .. SECRET .. "\n" .. ('A="\\"\n'):rep(9000)
  )
  local line = "{ printf 'a.%.0s' {1..20000}; echo '[REDACTED]'; } >>.env; grep A_TOKEN .env"
  lu.assertEquals(self:succeeds("workspace", line), "A_TOKEN=[REDACTED]\n")
end

function suite:test_a_server_learns_a_secret_that_is_added_later()
  local server = serve(self, "readonly")
  for index = 1, 3 do
    self:write(".env", ("A_TOKEN=0123456789-%d\n"):format(index))
    lu.assertEquals(server:run("cat .env").stdout, "A_TOKEN=[REDACTED]\n")
  end
end

function suite:test_a_remotes_password_is_redacted()
  self:sh(
    "git init -q; git remote add a https://me:0123456789@example.com/a; git remote add b https://me:short@example.com/b"
  )
  local printed = self:succeeds("readonly", "git remote get-url a; git remote get-url b")
  lu.assertEquals(
    printed,
    "https://me:[REDACTED]@example.com/a\nhttps://me:[REDACTED]@example.com/b\n"
  )
end

local DECODE = [[
import base64, re, sys, urllib.parse
text, secret = sys.stdin.read().replace("\n", ""), sys.argv[1].encode()
for start in range(len(secret) - 14):
    part = secret[start:start + 15]
    for form in (base64.b64encode(part), base64.urlsafe_b64encode(part), part.hex().encode()):
        if form.decode() in text or form.decode().upper() in text:
            print("found")
print("found" if urllib.parse.quote(secret, safe="") in text else "")
]]

function suite:test_encoded_forms_are_redacted_wherever_they_start_and_break()
  self:needs("python3")
  self:write(".env", "A_TOKEN=" .. SECRET .. "\n")
  local line = [[for n in $(seq 0 60); do
    for how in base64 'basenc --base64url' 'basenc --base16' 'od -An -v -tx1 -w30'; do
      { head -c $n /dev/zero; cat .env; } | $how | tr -d ' '
    done
  done; python3 -c 'import urllib.parse as u; print(u.quote(open(".env").read(), safe=""))']]
  local function finds(policy)
    local options = { stdin = self:succeeds(policy, line) }
    return self:spawn({ "python3", "-c", DECODE, SECRET }, options).wait().stdout ~= "\n"
  end
  lu.assertEquals({ finds("{ capture = { redact = false } }"), finds("{}") }, { true, false })
end

function suite:test_a_plain_word_is_redacted_only_as_a_credential()
  local env = { POSTGRES_PASSWORD = "postgres", CACHE_KEY = "production", DB_PASSWORD = "password" }
  local source =
    "django.db.backends.postgresql\nimage: postgres\nconnect(password=password) in production\n"
  self:write("source", source)
  local printed, result = self:succeeds("{}", "cat source", { env = env })
  lu.assertEquals({ printed, result.redactions }, { source, 0 })
  self:write(
    "uses",
    'POSTGRES_PASSWORD=postgres {"DB_PASSWORD": "password"} pg://postgres:postgres@db'
  )
  printed = self:succeeds("{}", "cat uses", { env = env })
  lu.assertEquals(
    printed,
    'POSTGRES_PASSWORD=[REDACTED] {"DB_PASSWORD": "[REDACTED]"} pg://postgres:[REDACTED]@db'
  )
end

function suite:test_secrets_in_headers_and_addresses_are_dropped_and_redacted()
  for name, value in pairs({
    OTEL_EXPORTER_OTLP_HEADERS = "a=b,x-team=%s",
    OTEL_EXPORTER_OTLP_LOGS_HEADERS = "Authorization=Basic%%20%s",
    ANTHROPIC_CUSTOM_HEADERS = "x-api-key: %s",
    BUNDLE_GEMS__EXAMPLE__COM = "user:%s",
    API_URL = "https://example.com/?api_key=%s",
    BLOB = "https://example.com/c?sv=1&sig=%s&b=2",
  }) do
    local secret = "0123456789abcdef"
    local options = { env = { [name] = value:format(secret), BUNDLE_BUILD__PG = "--with-a=b:c" } }
    self:write("file", secret)
    local printed =
      self:succeeds("{}", "cat file; echo ${" .. name .. "+set}$BUNDLE_BUILD__PG", options)
    lu.assertEquals(printed, "[REDACTED]--with-a=b:c\n", name)
  end
end

function suite:test_a_failure_for_want_of_a_dropped_variable_says_so()
  local options = { env = { A_TOKEN = SECRET, B_TOKEN = SECRET } }
  self:write("script", ': "${A_TOKEN:?}"')
  local hints = self:fails("A_TOKEN", "{}", "sh script", options).hints
  lu.assertEquals(#hints, 1)
  lu.assertStrMatches(hints[1], ".*A_TOKEN.*env.keep.*")
  self:succeeds('{ env = { keep = { "A_TOKEN" } } }', "sh script", options)
end

function suite:test_a_tool_says_when_it_has_redacted()
  self:write(".env", DOTENV)
  local server = serve(self, "workspace")
  local data, text = server:uses("exec_command", { cmd = "grep API_KEY .env" })
  lu.assertEquals(data.redactions, 1)
  lu.assertStrContains(text, "capture.redact")
  lu.assertNil(server:uses("exec_command", { cmd = "echo [REDACTED]" }).redactions)
end

local function edited(text)
  return (text:gsub("3000", "4000"):gsub("localhost", "db"):gsub(" # from the dashboard", ""))
end

function suite:test_a_command_that_writes_back_what_was_shown_keeps_the_secrets()
  self:write(".env", DOTENV)
  self:sh("chmod 640 .env")
  local _, result = self:succeeds("workspace", "cat >.env <<'END'\n" .. edited(SHOWN) .. "END")
  lu.assertEquals({ self:read(".env"), self:sh("stat -c %a .env") }, { edited(DOTENV), "640\n" })
  lu.assertStrContains(result.hints[1], "has put those back")
  lu.assertEquals(self:sh("grep -rl hunter2 ~ || true"), "")
end

function suite:test_so_does_one_that_rewrites_any_file_with_a_known_secret()
  self:write("config.py", ('key = "%s"\n'):format(SECRET))
  local line = [[printf 'a = 1\nkey = "[REDACTED]"\n' >config.py; echo '[REDACTED]' >other]]
  self:succeeds("workspace", line, { env = { A_TOKEN = SECRET } })
  lu.assertEquals(
    { self:read("config.py"), self:read("other") },
    { ('a = 1\nkey = "%s"\n'):format(SECRET), "[REDACTED]\n" }
  )
end

function suite:test_so_does_a_patch()
  self:write(".env", DOTENV)
  local server = serve(self, "workspace")
  local function patch(body)
    server:uses("apply_patch", { patch = "*** Begin Patch\n" .. body .. "*** End Patch" })
  end
  patch([[
*** Update File: .env
-PORT=3000
-export API_KEY="[REDACTED]" # from the dashboard
-DATABASE_URL=postgres://app:[REDACTED]@localhost/app
+PORT=4000
+export API_KEY="[REDACTED]"
+DATABASE_URL=postgres://app:[REDACTED]@db/app
 # OLD_TOKEN=[REDACTED]
]])
  lu.assertEquals(self:read(".env"), edited(DOTENV))
  patch("*** Add File: .env\n" .. SHOWN:gsub("[^\n]+", "+%0"))
  lu.assertEquals(self:read(".env"), DOTENV)
end

function suite:test_a_secret_follows_its_line_to_another_file()
  self:write(".env", "A_TOKEN=" .. SECRET .. "\n")
  self:succeeds("workspace", "echo 'A_TOKEN=[REDACTED]' >.env.local; sed -i /A_TOKEN/d .env")
  lu.assertEquals(
    { self:read(".env"), self:read(".env.local") },
    { "", "A_TOKEN=" .. SECRET .. "\n" }
  )
end

function suite:test_of_two_secrets_with_one_name_each_keeps_its_place()
  local old = "# test\n# A_KEY=0123456789-test\n# live\nA_KEY=0123456789-live\n"
  for written, expected in pairs({
    ["# test\nA_KEY=@\n# live\n# A_KEY=@\n"] = "# test\nA_KEY=0123456789-test\n# live\n# A_KEY=0123456789-live\n",
    ["# test\nA_KEY=@\n"] = "# test\nA_KEY=0123456789-test\n",
  }) do
    self:write(".env", old)
    local _, result =
      self:succeeds("workspace", ("printf '%s' >.env"):format(written:gsub("@", "[REDACTED]")))
    lu.assertEquals(self:read(".env"), expected)
    lu.assertEquals(self:read(result.hints[2]:match("kept as (.*)")), old)
  end
end

function suite:test_a_secret_that_cannot_be_put_back_is_kept()
  self:write(".env", DOTENV)
  local _, result = self:succeeds("workspace", "echo 'RENAMED=[REDACTED]' >.env")
  lu.assertEquals(self:read(result.hints[1]:match("kept as (.*)")), DOTENV)
end

return suite
