/* The certificate authority that one command trusts. Its key never leaves this process. */
#include "binding/binding.h"
#include "net/net.h"

#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

enum { DAY = 24 * 3600, LIFETIME = 90 * DAY };

struct extension {
    int kind;
    const char *value;
};

static EVP_PKEY *authority_key;
static EVP_PKEY *server_key; /* of every host */
static X509 *authority;

static int set_random_serial(X509 *certificate)
{
    uint64_t serial;

    return RAND_bytes((unsigned char *)&serial, sizeof serial) == 1 &&
           ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial | 1);
}

/* Takes over the certificate, and passes a failure on. */
static X509 *unless_failed(X509 *certificate, bool is_done)
{
    if (is_done)
        return certificate;
    X509_free(certificate);
    return NULL;
}

static X509 *draft(const char *name, EVP_PKEY *key)
{
    X509 *certificate = X509_new();
    bool is_done =
        certificate && X509_set_version(certificate, X509_VERSION_3) &&
        set_random_serial(certificate) && X509_gmtime_adj(X509_getm_notBefore(certificate), -DAY) &&
        X509_gmtime_adj(X509_getm_notAfter(certificate), LIFETIME) &&
        X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
                                   (const unsigned char *)name, -1, -1, 0) &&
        X509_set_pubkey(certificate, key);

    return unless_failed(certificate, is_done);
}

static int sign(X509 *certificate, X509 *issuer, const struct extension *extensions)
{
    X509V3_CTX context = {0};
    int is_done = X509_set_issuer_name(certificate, X509_get_subject_name(issuer));

    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    for (const struct extension *at = extensions; is_done && at->value; at++) {
        X509_EXTENSION *made = X509V3_EXT_conf_nid(NULL, &context, at->kind, at->value);

        is_done = made && X509_add_ext(certificate, made, -1);
        X509_EXTENSION_free(made);
    }
    return is_done && X509_sign(certificate, authority_key, EVP_sha256());
}

static bool is_address(const char *host)
{
    ASN1_OCTET_STRING *address = a2i_IPADDRESS(host);
    bool is_one = address != NULL;

    ASN1_OCTET_STRING_free(address);
    return is_one;
}

/* Strict clients, such as Python's since 3.13, want each of these extensions. */
int authority_vouch(SSL *session, const char *host)
{
    char name[300];
    const struct extension extensions[] = {
        {NID_basic_constraints, "critical,CA:FALSE"},
        {NID_key_usage, "critical,digitalSignature"},
        {NID_ext_key_usage, "serverAuth"},
        {NID_subject_key_identifier, "hash"},
        {NID_authority_key_identifier, "keyid:always"},
        {NID_subject_alt_name, name},
        {0, NULL},
    };

    (void)snprintf(name, sizeof name, "%s:%s", is_address(host) ? "IP" : "DNS", host);
    X509 *certificate = authority ? draft("luaexec relay", server_key) : NULL;
    int is_done = certificate && sign(certificate, authority, extensions) &&
                  SSL_use_cert_and_key(session, certificate, server_key, NULL, 1);
    X509_free(certificate);
    return is_done;
}

static int found_authority(lua_State *L)
{
    static const struct extension extensions[] = {
        {NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
        {NID_key_usage, "critical,keyCertSign,cRLSign"},
        {NID_subject_key_identifier, "hash"},
        {0, NULL},
    };
    unsigned char der[1024];
    unsigned char *end = der;

    authority_key = EVP_EC_gen("P-256");
    server_key = EVP_EC_gen("P-256");
    authority = authority_key && server_key ? draft("luaexec sandbox CA", authority_key) : NULL;
    if (!authority || !sign(authority, authority, extensions) ||
        i2d_X509(authority, NULL) > (int)sizeof der || i2d_X509(authority, &end) < 0)
        return raise_tls_error(L, "make a certificate authority");
    lua_pushlstring(L, (const char *)der, (size_t)(end - der));
    return 1;
}

/* For the hundreds of roots, on which base64 in Lua would be slow. */
static int decode_pem(lua_State *L)
{
    size_t size;
    const unsigned char *text = (const unsigned char *)luaL_checklstring(L, 1, &size);
    unsigned char *der = lua_newuserdatauv(L, size + 80, 0);
    EVP_ENCODE_CTX *decoder = EVP_ENCODE_CTX_new();
    int count = 0;
    int rest = 0;
    bool is_done = decoder && EVP_DecodeUpdate(decoder, der, &count, text, (int)size) >= 0 &&
                   EVP_DecodeFinal(decoder, der + count, &rest) >= 0;

    EVP_ENCODE_CTX_free(decoder);
    lua_pushlstring(L, (const char *)der, (size_t)count + (size_t)rest);
    return is_done;
}

static int sha1(lua_State *L)
{
    size_t size;
    const char *data = luaL_checklstring(L, 1, &size);
    unsigned char digest[SHA_DIGEST_LENGTH];

    if (!EVP_Digest(data, size, digest, NULL, EVP_sha1(), NULL))
        return raise_tls_error(L, "make a digest");
    lua_pushlstring(L, (const char *)digest, sizeof digest);
    return 1;
}

void bind_authority(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"found_authority", found_authority},
        {"decode_pem", decode_pem},
        {"sha1", sha1},
        {NULL, NULL},
    };

    luaL_setfuncs(L, functions, 0);
}
