package io.epp.server.tls;

import com.sun.net.httpserver.HttpsConfigurator;
import com.sun.net.httpserver.HttpsParameters;
import io.epp.datastore.support.FileWatch;
import io.grpc.util.AdvancedTlsX509KeyManager;
import java.io.IOException;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.cert.X509Certificate;
import java.util.List;
import javax.net.ssl.KeyManager;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLParameters;
import javax.net.ssl.TrustManagerFactory;
import org.jspecify.annotations.Nullable;

/** TLS for the metrics port, with a certificate that follows its files and, optionally, client certificates. */
public final class MetricsTls extends HttpsConfigurator implements AutoCloseable {
    private final FileWatch watch;
    private final TlsPolicy policy;
    private final boolean needsClientCertificate;

    private MetricsTls(SSLContext context, FileWatch watch, TlsPolicy policy, boolean needsClientCertificate) {
        super(context);
        this.watch = watch;
        this.policy = policy;
        this.needsClientCertificate = needsClientCertificate;
    }

    /** The client CA is read once. */
    public static MetricsTls fromFolder(Path folder, @Nullable Path clientCa, TlsPolicy policy) throws IOException {
        var keys = new AdvancedTlsX509KeyManager();
        SSLContext context = contextOf(keys, clientCa == null ? List.of() : Identity.certificatesIn(clientCa));
        FileWatch watch = CertificateFolder.follow(
                folder,
                identity -> keys.updateIdentityCredentials(
                        identity.chain().toArray(X509Certificate[]::new), identity.key()));
        return new MetricsTls(context, watch, policy, clientCa != null);
    }

    private static SSLContext contextOf(KeyManager keys, List<X509Certificate> clientCas) throws IOException {
        try {
            var trusted = KeyStore.getInstance("PKCS12");
            trusted.load(null, null);
            for (X509Certificate authority : clientCas) {
                trusted.setCertificateEntry("ca-" + trusted.size(), authority);
            }
            var trust = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
            trust.init(trusted);
            var context = SSLContext.getInstance("TLS");
            context.init(new KeyManager[] {keys}, trust.getTrustManagers(), null);
            return context;
        } catch (GeneralSecurityException e) {
            throw new IOException("cannot use the client CA: " + e.getMessage(), e);
        }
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
