package io.epp.server.tls;

import com.sun.net.httpserver.HttpsConfigurator;
import com.sun.net.httpserver.HttpsParameters;
import io.epp.datastore.file.FileWatch;
import java.io.IOException;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.cert.X509Certificate;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicReference;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLParameters;
import javax.net.ssl.TrustManagerFactory;
import org.jspecify.annotations.Nullable;

/** TLS for the metrics port, with a certificate that follows its files and, optionally, client certificates. */
public final class MetricsTls extends HttpsConfigurator implements AutoCloseable {
    private final AtomicReference<SSLContext> current;
    private final FileWatch watch;
    private final TlsPolicy policy;
    private final boolean needsClientCertificate;

    private MetricsTls(
            AtomicReference<SSLContext> current, FileWatch watch, TlsPolicy policy, boolean needsClientCertificate) {
        super(current.get());
        this.current = current;
        this.watch = watch;
        this.policy = policy;
        this.needsClientCertificate = needsClientCertificate;
    }

    /** The client CA is read again whenever the certificate changes. */
    public static MetricsTls fromFolder(Path folder, @Nullable Path clientCa, TlsPolicy policy) throws IOException {
        var current = new AtomicReference<SSLContext>();
        FileWatch watch = CertificateFolder.follow(
                folder,
                identity -> current.set(
                        contextOf(identity, clientCa == null ? List.of() : Identity.certificatesIn(clientCa))));
        return new MetricsTls(current, watch, policy, clientCa != null);
    }

    private static SSLContext contextOf(Identity identity, List<X509Certificate> clientCas) throws IOException {
        try {
            char[] noPassword = new char[0];
            KeyStore own = emptyStore();
            own.setKeyEntry(
                    "server", identity.key(), noPassword, identity.chain().toArray(X509Certificate[]::new));
            var keys = KeyManagerFactory.getInstance(KeyManagerFactory.getDefaultAlgorithm());
            keys.init(own, noPassword);
            KeyStore trusted = emptyStore();
            for (X509Certificate authority : clientCas) {
                trusted.setCertificateEntry("ca-" + trusted.size(), authority);
            }
            var trust = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
            trust.init(trusted);
            var context = SSLContext.getInstance("TLS");
            context.init(keys.getKeyManagers(), trust.getTrustManagers(), null);
            return context;
        } catch (GeneralSecurityException e) {
            throw new IOException("cannot use the certificate: " + e.getMessage(), e);
        }
    }

    private static KeyStore emptyStore() throws GeneralSecurityException, IOException {
        var store = KeyStore.getInstance("PKCS12");
        store.load(null, null);
        return store;
    }

    /** The server asks for each new connection. */
    @Override
    public SSLContext getSSLContext() {
        return Objects.requireNonNull(current.get());
    }

    @Override
    public void configure(HttpsParameters connection) {
        SSLParameters parameters = getSSLContext().getDefaultSSLParameters();
        parameters.setProtocols(policy.protocols().toArray(String[]::new));
        if (!policy.cipherSuites().isEmpty()) {
            parameters.setCipherSuites(policy.cipherSuites().toArray(String[]::new));
        }
        parameters.setNeedClientAuth(needsClientCertificate);
        connection.setSSLParameters(parameters);
    }

    @Override
    public void close() {
        watch.close();
    }
}
