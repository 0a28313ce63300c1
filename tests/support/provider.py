"""A model's provider, with logins that expire.

    provider.py [CERTIFICATE KEY]

It prints its port, and then a line for each request. A refresh token works once, and only the
newest access token is accepted. As a proxy, it poses as every host itself.
"""

import base64
import http.server
import json
import ssl
import sys
import time
import urllib.parse

generation = 0


def jwt(name):
    account = {"chatgpt_account_id": "account", "chatgpt_plan_type": "plus"}
    claims = {"exp": int(time.time()) + 86400, "https://api.openai.com/auth": account}
    parts = [
        base64.urlsafe_b64encode(json.dumps(part).encode()) for part in ({"alg": "none"}, claims)
    ]
    return ".".join([part.decode().rstrip("=") for part in parts] + [name])


def token(kind):
    return f"made-up-{kind}-{generation}" + "Zq7w3Real9xK2mN8pL4v" * (1 + generation)


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def do_CONNECT(self):
        self.send_response(200)
        self.end_headers()
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*sys.argv[1:3])
        self.request = context.wrap_socket(self.request, server_side=True)
        self.setup()
        self.close_connection = False

    def reply(self, status, body):
        body = json.dumps(body).encode()
        print(status, self.headers["Host"], self.path, flush=True)
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def refresh(self, body):
        global generation
        given = (
            json.loads(body) if body[:1] == b"{" else dict(urllib.parse.parse_qsl(body.decode()))
        )
        if given.get("refresh_token") != token("refresh"):
            return self.reply(400, {"error": "invalid_grant", "given": given})
        generation += 1
        if given.get("scope") == "slow":
            print("refreshed", flush=True)
            time.sleep(1)
        access = jwt(token("access")) if "openai" in self.headers["Host"] else token("access")
        tokens = {"access_token": access, "refresh_token": token("refresh"), "expires_in": 86400}
        tokens["scope"] = "user:inference user:profile"
        return self.reply(200, {**tokens, "id_token": jwt(token("id")), "token_type": "Bearer"})

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path.endswith("/token"):
            self.refresh(body)
        elif not self.headers.get("Authorization", "").endswith(token("access")):
            self.reply(401, {})
        elif self.path == "/tokeninfo":
            self.reply(200, {"scope": "all", "expires_in": 86400})
        elif "Upgrade" in self.headers:
            self.reply(426, {})
        else:
            self.reply(
                200, {"currentTier": {"id": "free-tier"}, "cloudaicompanionProject": "project"}
            )

    do_GET = do_POST


server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
