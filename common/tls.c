#include "common/tls.h"

#include <openssl/err.h>

static X509_STORE *roots;

bool tls_load_roots(const char *ca_file, struct err *err)
{
    X509_STORE_free(roots);
    roots = must(X509_STORE_new());
    if (ca_file ? X509_STORE_load_file(roots, ca_file) : X509_STORE_set_default_paths(roots))
        return true;
    ERR_clear_error();
    return err_set(err, ERR_FATAL, "config", "ca_file: cannot read PEM certificates from %s",
                   ca_file ? ca_file : "the system's store");
}

void tls_use_roots(SSL_CTX *context)
{
    SSL_CTX_set1_cert_store(context, roots);
}

static SSL_CTX *throwaway_server(void)
{
    EVP_PKEY *key = must(EVP_EC_gen("P-256"));
    X509 *certificate = must(X509_new());
    X509_gmtime_adj(X509_getm_notBefore(certificate), 0);
    X509_gmtime_adj(X509_getm_notAfter(certificate), 60);
    X509_set_pubkey(certificate, key);
    X509_sign(certificate, key, EVP_sha256());
    SSL_CTX *context = must(SSL_CTX_new(TLS_server_method()));
    SSL_CTX_use_cert_and_key(context, certificate, key, NULL, 1);
    X509_free(certificate);
    EVP_PKEY_free(key);
    return context;
}

void tls_warm(void)
{
    SSL_CTX *server_context = throwaway_server();
    SSL_CTX *client_context = must(SSL_CTX_new(TLS_client_method()));
    SSL *server = must(SSL_new(server_context)), *client = must(SSL_new(client_context));
    BIO *server_end, *client_end;
    if (BIO_new_bio_pair(&server_end, 0, &client_end, 0)) {
        SSL_set_bio(server, server_end, server_end);
        SSL_set_bio(client, client_end, client_end);
        for (int flight = 0; flight < 2; flight++) {
            SSL_connect(client);
            SSL_accept(server);
        }
    }
    SSL_free(client);
    SSL_free(server);
    SSL_CTX_free(client_context);
    SSL_CTX_free(server_context);
    ERR_clear_error();
}
