/*
 * The relay: a program of its own, which reads what commands and servers send. Its Lua is in
 * lua/luaexec/relay, and these are the modules that only it has. lua/types describes them.
 */
#ifndef LUAEXEC_NET_NET_H
#define LUAEXEC_NET_NET_H

#include <lua.h>
#include <openssl/types.h>

int open_gzip(lua_State *L);
int open_names(lua_State *L);
int open_splice(lua_State *L);
int open_tls(lua_State *L);

/* Adds to the table on top of the stack what makes and reads certificates. */
void bind_authority(lua_State *L);

/* Gives a server's session a certificate for `host`. Returns 0 on failure, as OpenSSL does. */
int authority_vouch(SSL *session, const char *host);

/* Raises OpenSSL's latest error, as "cannot ACTION: REASON". */
int raise_tls_error(lua_State *L, const char *action);

#endif
