-- Hosts that programs try in passing, and do without. Nobody is asked about them in mid-run.
local address = require "luaexec.net.address"
local tables = require "luaexec.base.tables"

-- Each with the names below it.
local DOMAINS = tables.set([[
  amplitude.com applicationinsights.azure.com bugsnag.com events.data.microsoft.com
  google-analytics.com ingest.sentry.io ingest.de.sentry.io ingest.us.sentry.io mixpanel.com
  posthog.com scarf.sh segment.com segment.io services.visualstudio.com
  ab.chatgpt.com logs.datadoghq.com logs.us5.datadoghq.com play.googleapis.com
  checkpoint-api.hashicorp.com checkpoint.prisma.io metadata.google.internal
]])

-- As a word of a name's first label, such as that of telemetry.nextjs.org.
local WORDS = tables.set("analytics telemetry")

---@param host string
---@return boolean
return function(host)
  local literal = address.parse(host)
  if literal then -- cloud SDKs look for their machine's metadata service
    return address.class(literal.bytes) == "link-local" or host == "fd00:ec2::254"
  end
  for word in host:match("^[^.]*"):gmatch("%a+") do
    if WORDS[word] then
      return true
    end
  end
  local domain = host
  while domain and not DOMAINS[domain] do
    domain = domain:match("%.(.*)")
  end
  return domain ~= nil
end
