/*
 * TLS on sockets that do not block. A call that has to wait returns false, and whether it waits for
 * room; it is then made again with the same arguments.
 */
#include "base/util.h"
#include "binding/binding.h"
#include "net/net.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <string.h>

#define SESSION "luaexec.tls"

/* Many records go in one system call. */
enum { READ_SIZE = 128 << 10, BUFFER_SIZE = READ_SIZE + (4 << 10) };

static const unsigned char HTTP_1[] = "\10http/1.1";

struct session {
    SSL *ssl;
    bool has_failed; /* after bytes that were good, and have been handed over first */
};

static SSL_CTX *context;

static const char *latest_reason(void)
{
    const char *reason = ERR_reason_error_string(ERR_peek_last_error());

    return reason ? reason : errno && errno != EAGAIN ? strerror(errno) : "the connection ended";
}

int raise_tls_error(lua_State *L, const char *action)
{
    return luaL_error(L, "cannot %s: %s", action, latest_reason());
}

static struct session *check_session(lua_State *L)
{
    struct session *session = luaL_checkudata(L, 1, SESSION);

    luaL_argcheck(L, session->ssl, 1, "closed");
    ERR_clear_error();
    errno = 0;
    return session;
}

static int push_wait(lua_State *L, bool for_room)
{
    lua_pushboolean(L, false);
    lua_pushboolean(L, for_room);
    return 2;
}

static int push_failure(lua_State *L, const SSL *ssl)
{
    long verdict = SSL_get_verify_result(ssl);

    lua_pushnil(L);
    lua_pushstring(L,
                   verdict == X509_V_OK ? latest_reason() : X509_verify_cert_error_string(verdict));
    return 2;
}

static bool must_wait(int error)
{
    return error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE;
}

static int push_status(lua_State *L, const SSL *ssl, int status)
{
    int error = SSL_get_error(ssl, status);

    if (error == SSL_ERROR_NONE) {
        lua_pushboolean(L, true);
        return 1;
    }
    return must_wait(error) ? push_wait(L, error == SSL_ERROR_WANT_WRITE) : push_failure(L, ssl);
}

static int session_handshake(lua_State *L)
{
    SSL *ssl = check_session(L)->ssl;

    return push_status(L, ssl, SSL_do_handshake(ssl));
}

static int session_read(lua_State *L)
{
    static char data[READ_SIZE];
    struct session *session = check_session(L);
    size_t size = 0;
    size_t count;

    if (session->has_failed)
        return push_failure(L, session->ssl);
    while (size < sizeof data && SSL_read_ex(session->ssl, data + size, sizeof data - size, &count))
        size += count;
    int error = size < sizeof data ? SSL_get_error(session->ssl, 0) : SSL_ERROR_WANT_READ;
    if (size == 0 && error != SSL_ERROR_ZERO_RETURN)
        return push_status(L, session->ssl, 0);
    session->has_failed = !must_wait(error) && error != SSL_ERROR_ZERO_RETURN;
    lua_pushlstring(L, data, size);
    return 1;
}

static int session_write(lua_State *L)
{
    SSL *ssl = check_session(L)->ssl;
    size_t size;
    const char *data = luaL_checklstring(L, 2, &size);

    return push_status(L, ssl, SSL_write_ex(ssl, data, size, &size));
}

static int session_flush(lua_State *L)
{
    SSL *ssl = check_session(L)->ssl;

    if (BIO_flush(SSL_get_wbio(ssl)) > 0)
        return push_status(L, ssl, 1);
    return errno == EAGAIN ? push_wait(L, true) : push_failure(L, ssl);
}

static int session_finish(lua_State *L)
{
    (void)SSL_shutdown(check_session(L)->ssl);
    return 0;
}

/* Reading stops at a close_notify, so the socket's own end is met only if that is missing. */
static int session_was_cut(lua_State *L)
{
    lua_pushboolean(L, BIO_eof(SSL_get_rbio(check_session(L)->ssl)));
    return 1;
}

static int session_close(lua_State *L)
{
    struct session *session = luaL_checkudata(L, 1, SESSION);

    SSL_free(session->ssl);
    session->ssl = NULL;
    return 0;
}

static int choose_http_1(SSL *ssl, const unsigned char **chosen, unsigned char *size,
                         const unsigned char *offered, unsigned offered_size, void *unused)
{
    (void)ssl;
    (void)unused;
    int found = SSL_select_next_proto((unsigned char **)chosen, size, HTTP_1, sizeof HTTP_1 - 1,
                                      offered, offered_size);
    return found == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

static SSL_CTX *shared_context(lua_State *L)
{
    if (context)
        return context;
    context = SSL_CTX_new(TLS_method());
    if (!context || !SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION))
        raise_tls_error(L, "set up TLS");
    /* Many servers just hang up, and HTTP's own framing tells whether an answer is whole. */
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_alpn_select_cb(context, choose_http_1, NULL);
    return context;
}

/* From a socket and the bytes that have been taken from it already, the first two arguments. */
static SSL *push_session(lua_State *L)
{
    int fd = check_descriptor(L, 1);
    size_t size;
    const char *early = luaL_checklstring(L, 2, &size);
    struct session *session = push_object(L, SESSION, sizeof *session);

    session->ssl = SSL_new(shared_context(L));
    BIO *buffer = session->ssl ? BIO_new(BIO_f_buffer()) : NULL;
    if (!buffer)
        raise_tls_error(L, "start a TLS session");
    SSL_set_bio(session->ssl, buffer, buffer);
    if (!BIO_next(BIO_push(buffer, BIO_new_socket(fd, BIO_NOCLOSE))) ||
        BIO_set_buffer_size(buffer, BUFFER_SIZE) <= 0 ||
        BIO_set_buffer_read_data(buffer, (char *)early, (long)size) <= 0)
        raise_tls_error(L, "start a TLS session");
    return session->ssl;
}

static int expect_host(SSL *ssl, const char *host)
{
    X509_VERIFY_PARAM *wanted = SSL_get0_param(ssl);

    X509_VERIFY_PARAM_set_hostflags(wanted, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    X509_VERIFY_PARAM_set_flags(wanted, X509_V_FLAG_PARTIAL_CHAIN); /* as curl and Go do */
    SSL_set_verify(ssl, SSL_VERIFY_PEER, NULL);
    return X509_VERIFY_PARAM_set1_ip_asc(wanted, host) ||
           (X509_VERIFY_PARAM_set1_host(wanted, host, 0) && SSL_set_tlsext_host_name(ssl, host));
}

static int tls_to_server(lua_State *L)
{
    const char *host = check_text(L, 3);
    SSL *ssl = push_session(L);

    if (!expect_host(ssl, host) || SSL_set_alpn_protos(ssl, HTTP_1, sizeof HTTP_1 - 1) != 0)
        return raise_tls_error(L, "start a TLS session");
    SSL_set_connect_state(ssl);
    return 1;
}

static int tls_to_client(lua_State *L)
{
    const char *host = check_text(L, 3);
    SSL *ssl = push_session(L);

    if (!authority_vouch(ssl, host))
        return raise_tls_error(L, "make a certificate");
    SSL_set_accept_state(ssl);
    return 1;
}

/* One that cannot be read is merely not trusted. */
static int tls_trust(lua_State *L)
{
    size_t size;
    const unsigned char *der = (const unsigned char *)luaL_checklstring(L, 1, &size);
    X509_STORE *roots = SSL_CTX_get_cert_store(shared_context(L));
    X509 *root = d2i_X509(NULL, &der, (long)size);

    if (root)
        X509_STORE_add_cert(roots, root);
    X509_free(root);
    return 0;
}

/* OpenSSL's settings file could name modules, which cannot be loaded here. */
static int tls_prepare(lua_State *L)
{
    if (!OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, NULL))
        return raise_tls_error(L, "set up TLS");
    return 0;
}

int open_tls(lua_State *L)
{
    static const luaL_Reg methods[] = {
        {"handshake", session_handshake}, {"read", session_read},     {"write", session_write},
        {"flush", session_flush},         {"finish", session_finish}, {"close", session_close},
        {"was_cut", session_was_cut},     {"__gc", session_close},    {NULL, NULL},
    };
    static const luaL_Reg functions[] = {
        {"prepare", tls_prepare},     {"trust", tls_trust}, {"to_server", tls_to_server},
        {"to_client", tls_to_client}, {NULL, NULL},
    };

    define_class(L, SESSION, methods);
    luaL_newlib(L, functions);
    bind_authority(L);
    return 1;
}
