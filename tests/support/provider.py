"""A model's provider, with logins that expire.

    provider.py MODEL_URL [CERTIFICATE KEY]

It prints its port, and then a line for each request. A refresh token works once. A request with the
newest access token goes on to the scripted model. As a proxy, it poses as every host itself.
"""

import base64
import http.server
import json
import ssl
import sys
import time
import urllib.error
import urllib.parse
import urllib.request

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
        context.load_cert_chain(*sys.argv[2:4])
        self.request = context.wrap_socket(self.request, server_side=True)
        self.setup()
        self.close_connection = False

    def reply(self, status, body, kind="application/json"):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        print(status, self.headers["Host"], self.path, flush=True)
        self.send_response(status)
        self.send_header("Content-Type", kind)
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
        access = jwt(token("access")) if "openai" in self.headers["Host"] else token("access")
        tokens = {"access_token": access, "refresh_token": token("refresh"), "expires_in": 86400}
        return self.reply(200, {**tokens, "id_token": jwt(token("id")), "token_type": "Bearer"})

    def ask_model(self, body):
        path = self.path.replace("/v1internal", "/model")
        is_wrapped = path != self.path  # as Google's Code Assist has it
        if is_wrapped:
            body = json.dumps(json.loads(body).get("request", {})).encode()
        try:
            with urllib.request.urlopen(sys.argv[1] + path, body) as answer:
                events = answer.read()
        except urllib.error.HTTPError:
            return self.reply(404, {})
        if is_wrapped:
            events = b'data: {"response":' + events[len(b"data: ") :].strip() + b"}\n\n"
        return self.reply(200, events, "text/event-stream")

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path.endswith("/token"):
            self.refresh(body)
        elif not self.headers.get("Authorization", "").endswith(token("access")):
            self.reply(401, {})
        elif self.command == "POST" and any(
            word in self.path for word in ("/messages", "/responses", ":stream")
        ):
            self.ask_model(body)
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
