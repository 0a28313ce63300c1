-- What is kept of a command's output, and what is kept out of it and its environment.
local lu = require "luaunit"
local scene = require "support.scene"

local suite = scene.suite()

local SECRET = "s3cr3t-value-0123456789"
local WITH_SECRET = { env = { DEMO_TOKEN = SECRET } }
local KEEPS = '{ env = { keep = { "DEMO_TOKEN" } } }'

function suite:variables(policy, env, flags)
  local found = {}
  local printed = self:succeeds(policy, { "env", "-0" }, { env = env, flags = flags })
  for name, value in printed:gmatch("([^=]+)=([^\0]*)\0") do
    found[name] = value
  end
  return found
end

function suite:test_five_gigabytes_are_counted_in_constant_memory()
  lu.skipIf(scene.sanitized, "a sanitizer holds on to freed memory")
  local policy = [[{ timeout = "3m", after = function(result)
    result.data = tonumber(io.open("/proc/self/status"):read("a"):match("VmHWM:%s*(%d+)"))
  end }]]
  local _, little = self:succeeds(policy, "head -c 5M /dev/zero", WITH_SECRET)
  local _, much = self:succeeds(policy, "head -c 5G /dev/zero", WITH_SECRET)
  lu.assertEquals({ much.stdout_bytes, much.truncated }, { 5 << 30, true })
  lu.assertTrue(much.data < little.data + 2048, ("%d KiB, from %d"):format(much.data, little.data))
end

function suite:test_a_flood_arrives_whole_and_in_order_even_as_packets()
  self:needs("python3")
  local expected = self:sh("seq 1000000")
  local packets = require("support.probe").python([[
fcntl.fcntl(1, fcntl.F_SETFL, os.O_DIRECT)
os.execvp("seq", ["seq", "1000000"])]])
  for _, argv in ipairs({ { "seq", "1000000" }, packets }) do
    lu.assertTrue(self:succeeds('{ capture = { limit = "8M" } }', argv) == expected)
  end
end

function suite:test_a_flood_arrives_whole_where_splice_is_refused()
  local around = [[{
    capture = { limit = "1M" },
    sandbox = { tmp = "host", syscalls = { deny = { "splice" } } },
  }]]
  local inner = { scene.program, "--json", self:policy("{ sandbox = false }"), "seq 1000000" }
  local result = require("luaexec").json.decode((self:succeeds(around, inner)))
  lu.assertEquals({ result.status, result.stdout_bytes }, { "ok", #self:sh("seq 1000000") })
end

function suite:test_the_head_and_the_tail_are_kept_and_the_marker_counts_the_rest()
  local stdout, result = self:succeeds("{}", "seq 99999; echo FAILED")
  local head, missing, tail = stdout:match("^(.-)\n?%[%.%.%. (%d+) bytes omitted %.%.%.%]\n(.*)$")
  lu.assertEquals({ head:sub(1, 4), tail:sub(-13) }, { "1\n2\n", "99999\nFAILED\n" })
  lu.assertEquals(tonumber(missing), result.stdout_bytes - (256 << 10))
end

function suite:test_keep_chooses_an_end()
  local function kept(keep)
    return (
      self:succeeds(('{ capture = { limit = 4, keep = "%s" } }'):format(keep), "printf 0123456789")
    )
  end
  lu.assertEquals(kept("head"), "0123\n[... 6 bytes omitted ...]\n")
  lu.assertEquals(kept("tail"), "[... 6 bytes omitted ...]\n6789")
  lu.assertEquals(kept("both"), "01\n[... 6 bytes omitted ...]\n89")
end

function suite:test_output_that_just_fits_is_whole()
  local stdout, result = self:succeeds("{ capture = { limit = 6 } }", "printf 'ab€c'")
  lu.assertEquals({ stdout, result.truncated }, { "ab€c", false })
end

function suite:test_no_character_is_split()
  local stdout = self:succeeds("{}", "yes € | head -n 100000 | tr -d '\\n'")
  lu.assertStrMatches((stdout:gsub("€", "")), "\n%[%.%.%. %d+ bytes omitted %.%.%.%]\n")
end

function suite:test_any_bytes_make_valid_json()
  self:needs("python3")
  local check =
    "import json, sys; print(json.loads(sys.stdin.buffer.read().decode())['stdout_bytes'])"
  local script = [[%s --json readonly 'head -c 999999 /dev/urandom' | python3 -c "%s"]]
  lu.assertEquals(self:sh(script:format(scene.program, check)), "999999\n")
  lu.assertEquals(
    self:succeeds("{}", [[printf 'a\0b\xff\xed\xa0\x80']]),
    "a\0b" .. ("\u{FFFD}"):rep(4)
  )
end

function suite:test_merged_streams_keep_their_order()
  local line = "for i in 1 2 3; do echo out$i; echo err$i >&2; done"
  local stdout, result = self:succeeds("{ capture = { merge = true } }", line)
  lu.assertEquals({ stdout, result.stderr }, { "out1\nerr1\nout2\nerr2\nout3\nerr3\n", "" })
end

function suite:test_secrets_are_known_by_name_and_by_value()
  local env = {
    DEMO_TOKEN = SECRET,
    PGPASSWORD = "pw",
    DATABASE_URL = "postgres://app:hunter2@db.example.com/app",
    AWS_SECRET_ACCESS_KEY = "x",
    OPENAI_API_KEY = "x",
    npm_config__authToken = "x",
    MYSQL_PWD = "x",
    DB_PWD = "/9fKq2+Zt/w=",
    HARMLESS_NAME = "ghp_" .. ("a"):rep(36),
    SIGNING = "-----BEGIN EC PRIVATE KEY-----\nabc",
    GPG_KEY = "-----BEGIN PGP PRIVATE KEY BLOCK-----\n\nabc",
    TF_VAR_dbPass = "x",
    Stripe__SecretKey = "x",
    TS_AUTHKEY = "x",
    KEYSTOREPASS = "x",
    SLACK_WEBHOOK_URL = "https://example.com/x",
    STORAGE = "AccountName=a;AccountKey=x",
    ODBC = "Uid=a; Pwd=x",
    ODBC_REVERSED = "Pwd=x;Uid=a",
    SPACED = "Server=db;Password = x",
    JAVA_OPTS = "-Djavax.net.ssl.keyStorePassword=x",
    FEED = "https://example.com/?access_token=abcdefgh",
    HEADER = "Authorization: Bearer abc",
    MODEL = "sk-ant-api03-abcdefghijklmnop",
    CONNECTION = "Server=db;Password=hunter2;",
  }
  local seen = self:variables("{}", env)
  local unguarded =
    self:variables('{ env = { secrets = "keep" }, capture = { redact = false } }', env)
  for name, value in pairs(env) do
    lu.assertNil(seen[name], name)
    lu.assertEquals(unguarded[name], value)
  end
end

function suite:test_look_alikes_are_left_alone()
  local env = {
    LD_LIBRARY_PATH = "/opt/lib",
    KEYBOARD = "dvorak-programmer",
    TOKENIZERS_PARALLELISM = "false",
    GIT_AUTHOR_NAME = "Test Author",
    GIT_CONFIG_KEY_0 = "core.autocrlf",
    SSH_AUTH_SOCK = "/run/agent.sock",
    GIT_ASKPASS = "/bin/askpass",
    MAX_TOKENS = "100000000",
    VAULT_TOKEN_FILE = "/run/token-file",
    UPSTREAM = "ssh://git@example.com:22/repository",
    COMMIT_MESSAGE = "Fix Bearer authentication in the client",
    BRANCH = "sk-1234-fix-the-login-page",
    IMAGE = "docker://alpine:3.19@sha256:abcd",
    AUTH_URL = "http://localhost:3000",
    COOKIE_DOMAIN = "localhost",
    HOST_PWD = "/usr/share",
    apiKeyFile = "/run/key-file",
    FLAGS = "--use-token=false",
    SERVICE = "https://example.com:8443/a@b",
  }
  local seen = self:variables("{}", env)
  for name, value in pairs(env) do
    lu.assertEquals(seen[name], value)
  end
end

function suite:test_git_still_starts_when_a_counted_setting_is_a_secret()
  local env = { GIT_CONFIG_COUNT = "1", GIT_CONFIG_KEY_0 = "http.extraHeader" }
  env.GIT_CONFIG_VALUE_0 = "Authorization: Bearer " .. SECRET
  env.GIT_CONFIG_KEY_1, env.GIT_CONFIG_VALUE_1 = "url.https://a:" .. SECRET .. "@b/.insteadOf", "b:"
  env.GIT_CONFIG_KEY_2, env.GIT_CONFIG_VALUE_2, env.GIT_CONFIG_COUNT = "demo.kept", "yes", "3"
  local listed = self:succeeds("{}", "git config --get-regexp '^(http|url|demo)'", { env = env })
  lu.assertEquals(listed, "demo.kept yes\n")
end

function suite:test_a_kept_secret_is_visible_and_redacted_even_in_two_writes()
  local line =
    'echo ${#DEMO_TOKEN}; printf "<${DEMO_TOKEN:0:5}"; sleep 0.2; echo "${DEMO_TOKEN:5}>"'
  local stdout, result = self:succeeds(KEEPS, line, WITH_SECRET)
  lu.assertEquals({ stdout, result.redactions }, { #SECRET .. "\n<[REDACTED]>\n", 1 })
  lu.assertEquals(self:luaexec({ self:policy(KEEPS), line }, WITH_SECRET).stdout, stdout)
end

function suite:test_redaction_comes_before_the_cut()
  local policy = '{ env = { secrets = "keep" }, capture = { limit = 14, keep = "head" } }'
  lu.assertStrContains(
    self:succeeds(policy, "echo 1234$DEMO_TOKEN-and-more", WITH_SECRET),
    "1234[REDACTED]\n"
  )
end

function suite:test_a_dropped_secret_is_redacted_when_a_file_holds_it()
  self:write("notes", SECRET .. " and long-password\n")
  local env = { DEMO_TOKEN = SECRET, DATABASE_URL = "db://app:long-password@example.com" }
  lu.assertEquals(self:succeeds("{}", "cat notes", { env = env }), "[REDACTED] and [REDACTED]\n")
  env.DEMO_TOKEN = "\n " .. SECRET .. "\n"
  lu.assertEquals(self:succeeds("{}", "cat notes", { env = env }), "[REDACTED] and [REDACTED]\n")
end

function suite:test_secrets_that_are_set_or_requested_are_redacted()
  local policy = '{ env = { set = { API_KEY = "set-by-the-policy" } } }'
  local flags = { "--env", "MY_TOKEN=sent-by-the-host" }
  lu.assertEquals(
    self:succeeds(policy, "echo $API_KEY $MY_TOKEN", { flags = flags }),
    "[REDACTED] [REDACTED]\n"
  )
end

function suite:test_the_start_of_a_secret_at_the_very_end_is_not_lost()
  lu.assertEquals(self:succeeds(KEEPS, "printf ${DEMO_TOKEN:0:6}", WITH_SECRET), SECRET:sub(1, 6))
end

function suite:test_the_environment_is_built_in_order()
  local env = { CORP_A = "a", CORP_B = "b", CORP_C = "c", OTHER = "o", GONE = "g" }
  local policy = [[{ env = {
    remove = { "CORP_*" }, keep = { "CORP_B" }, set = { CORP_C = "set", LAST = "policy", N = 1, GONE = false },
  } }]]
  local seen = self:variables(policy, env, { "--env", "LAST=request" })
  lu.assertEquals(
    { seen.CORP_B, seen.CORP_C, seen.OTHER, seen.LAST, seen.N },
    { "b", "set", "o", "request", "1" }
  )
  lu.assertNil(seen.CORP_A or seen.GONE)
end

function suite:test_inherit_narrows_the_environment()
  local core = self:variables('{ env = { inherit = "core" } }', { OTHER = "o" })
  lu.assertEquals({ core.HOME, core.LC_ALL, core.OTHER }, { self.home, "C.UTF-8" })
  local none = self:variables('{ env = { inherit = "none", keep = { "OTH*" } } }', { OTHER = "o" })
  none.TMPDIR = nil
  lu.assertEquals(none, { OTHER = "o" })
end

return suite
