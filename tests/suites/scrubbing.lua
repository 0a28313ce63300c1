-- The copies of settings files: what stays in them, and what does not.
local lu = require "luaunit"
local scrub = require "luaexec.secrets.scrub"

local suite = {}

-- A file's name, its text, and the copy's.
local WITH_SECRETS = {
  { ".gitconfig", "[http]\nproxy = me:abc@proxy:1\n", "[http]\nproxy = me:REDACTED@proxy:1\n" },
  {
    ".gitconfig",
    '[url "https://abcdefghij0123456789abc:x-oauth-basic@a/"]\n',
    '[url "https://REDACTED:REDACTED@a/"]\n',
  },
  {
    ".condarc",
    "- https://conda.anaconda.org/t/ab-01234567/me\n",
    "- https://conda.anaconda.org/t/REDACTED/me\n",
  },
  {
    ".npmrc",
    "registry=https://a/aB3dE5gH7jK9mN1pQ3sT/me/\n",
    "registry=https://a/REDACTED/me/\n",
  },
  { ".yarnrc", '"//a/:_authToken" abc\n', '"//a/:_authToken" REDACTED\n' },
  {
    "gradle.properties",
    "nexusPw=a\nrepopass=b\nsonar.login=c\n",
    "nexusPw=REDACTED\nrepopass=REDACTED\nsonar.login=REDACTED\n",
  },
  { "a.gradle", 'password env("PW") ?: "abc"\n', 'password env("PW") ?: "REDACTED"\n' },
  {
    "config.toml",
    'A_KEY = { value = "abc", force = true }\n',
    'A_KEY = { value = "REDACTED", force = true }\n',
  },
  { "auth.toml", '[pypi-token]\ncorp = "abc"\n', '[pypi-token]\ncorp = "REDACTED"\n' },
  {
    ".npmrc",
    "//r.example.com/:_authToken=abc\nalways-auth=true\n",
    "//r.example.com/:_authToken=REDACTED\nalways-auth=true\n",
  },
  { ".npmrc", '\xef\xbb\xbf_password = "YWJj"\r\n; _auth=abc\r\n', '_password = "REDACTED"\n' },
  { ".npmrc", "fund=false\n# _auth=abc", "fund=false\n" },
  { ".npmrc", "fund=false\npasted 0123\n", "fund=false\n" },
  {
    ".yarnrc",
    '"//r.example.com/:_authToken" "abc"\n',
    '"//r.example.com/:_authToken" "REDACTED"\n',
  },
  {
    ".yarnrc.yml",
    "a:\n  npmAuthIdent: 'me:abc'\n  npmAuthToken: >-\n    abc\n  b: 1\n",
    "a:\n  npmAuthIdent: 'REDACTED'\n  npmAuthToken: \"REDACTED\"\n  b: 1\n",
  },
  { ".yarnrc.yml", "a: { npmAuthToken: abc, b: 1 }\n", "a: { npmAuthToken: REDACTED, b: 1 }\n" },
  {
    "pip.conf",
    "[global]\nextra-index-url =\n  https://me:me@a.example.com/\n",
    "[global]\nextra-index-url =\n  https://me:REDACTED@a.example.com/\n",
  },
  {
    "config.toml",
    '[registries]\ncorp = { index = "https://a/", token = "abc" }\n',
    '[registries]\ncorp = { index = "https://a/", token = "REDACTED" }\n',
  },
  {
    "config.toml",
    'secret-key = """\nabc\n"""\njobs = 2\n',
    'secret-key = "REDACTED"\njobs = 2\n',
  },
  {
    "gradle.properties",
    "systemProp.http.proxyPassword:abc\nrepoPw=aB3dE5gH7jK9mN1pQ3sT\n",
    "systemProp.http.proxyPassword:REDACTED\nrepoPw=REDACTED\n",
  },
  {
    "init.gradle",
    "credentials {\n  password 'abc'\n}\n",
    "credentials {\n  password 'REDACTED'\n}\n",
  },
  { ".gitconfig", "[sendemail] smtpPass = abc\n", "[sendemail] smtpPass = REDACTED\n" },
  {
    ".gitconfig",
    '[credential]\n\thelper = "!f() { echo password=abc; }; f"\n',
    '[credential]\n\thelper = "!f() { echo password=REDACTED; }; f"\n',
  },
  {
    "config",
    "Host a\n  ProxyCommand sshpass -p abc ssh b\n",
    "Host a\n  ProxyCommand sshpass -p REDACTED ssh b\n",
  },
  {
    "settings.xml",
    "<a><password>\n<![CDATA[a<c]]>\n</password><id>b</id></a>\n",
    "<a><password>REDACTED</password><id>b</id></a>\n",
  },
}

function suite.test_each_secret_gets_a_stand_in()
  for _, case in ipairs(WITH_SECRETS) do
    local copy, differs = scrub(case[2], case[1])
    lu.assertEquals({ copy, differs }, { case[3], true })
  end
end

local PLAIN = {
  ["mise.toml"] = '[tasks.a]\nrun = """\n#!/bin/sh\nmake all\n"""\n',
  ["other.properties"] = "signing.keyId=0123ABCD\nUPLOAD_KEY_ALIAS=upload\n",
  ["a.gradle"] = 'allprojects {\ntoken = findProperty("t")\n}\n',
  [".gitconfig"] = [[
[user]
	signingkey = 0123456789ABCDEF0123456789ABCDEF01234567
[credential "https://example.com"]
	helper = !/usr/bin/gh auth git-credential
	useHttpPath
[http]
	sslKey = ~/certs/me.key
	proxyAuthMethod = basic
[alias]
	lg = log --format='%h %an: %s'
	key = log -1
	f = "!f() { \
git --version; \
}; f"
[url "git@example.com:"]
	insteadOf = https://example.com/
]],
  [".npmrc"] = "@corp:registry=https://npm.example.com/\n//a/:_authToken=${NPM_TOKEN}\nsave-exact\ninit-author-name=Me\n",
  ["config.toml"] = '[registry]\nglobal-credential-providers = [\n"cargo:token",\n]\n[build]\njobs = 4\n',
  ["gradle.properties"] = "org.gradle.jvmargs=-Xmx2g -Dfile.encoding=UTF-8\nsigning.secretKeyRingFile=/a/b\n",
  ["config"] = "Host *\nIdentityFile ~/.ssh/id\nPasswordAuthentication no\nAddKeysToAgent yes\n",
  ["settings.xml"] = '<?xml version="1.0"?>\n<a><password>${env.PASSWORD}</password></a>\n',
}

function suite.test_a_file_with_none_stays_as_it_is()
  for name, text in pairs(PLAIN) do
    local copy, differs = scrub(text, name)
    lu.assertEquals({ copy, differs }, { text, false })
  end
end

return suite
