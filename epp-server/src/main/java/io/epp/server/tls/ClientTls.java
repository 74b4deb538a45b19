package io.epp.server.tls;

import com.google.common.base.Suppliers;
import io.epp.datastore.support.FileWatch;
import io.epp.server.support.SideCalls;
import io.netty.buffer.ByteBufAllocator;
import io.netty.handler.ssl.ApplicationProtocolNegotiator;
import io.netty.handler.ssl.SslContext;
import java.io.IOException;
import java.net.http.HttpClient;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.cert.X509Certificate;
import java.util.List;
import java.util.Objects;
import java.util.function.Supplier;
import java.util.stream.Stream;
import javax.net.ssl.KeyManager;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLEngine;
import javax.net.ssl.SSLParameters;
import javax.net.ssl.SSLSessionContext;
import javax.net.ssl.TrustManager;
import javax.net.ssl.TrustManagerFactory;
import javax.net.ssl.X509TrustManager;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** How engines and render services are reached over TLS. It follows its files, and open connections keep what they began with. Any thread. */
public final class ClientTls extends SslContext implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(ClientTls.class);

    /** What is checked of a server's certificate. */
    public enum Verify {
        /** That the CA has signed it, and that it names the address. */
        FULL,
        /** Only that the CA has signed it, since a pod's certificate seldom names its IP address. */
        CA,
        NONE
    }

    /**
     * What to trust, and what to show.
     *
     * @param caFile null for the JVM's trust store
     * @param certificateFile null, like the key, to show no certificate
     */
    public record Settings(
            Verify verify,
            @Nullable Path caFile,
            @Nullable Path certificateFile,
            @Nullable Path keyFile) {
        /** From a config's fields, in which an empty path is none. */
        public static Settings of(
                boolean verifies, @Nullable String ca, @Nullable String certificate, @Nullable String key) {
            return new Settings(verifies ? Verify.FULL : Verify.NONE, pathOf(ca), pathOf(certificate), pathOf(key));
        }

        private static @Nullable Path pathOf(@Nullable String text) {
            return text == null || text.isEmpty() ? null : Path.of(text);
        }

        public Settings verifying(Verify other) {
            return new Settings(other, caFile, certificateFile, keyFile);
        }
    }

    /** The HTTP client has a thread, so it is made when it is first used. */
    private record Loaded(SSLContext context, Supplier<HttpClient> http) {}

    private final FileWatch watch;
    private volatile Loaded loaded;

    /** Throws with the name of a file that cannot be used. */
    public ClientTls(Settings settings) throws IOException {
        watch = new FileWatch(Stream.of(settings.caFile(), settings.certificateFile(), settings.keyFile())
                .filter(Objects::nonNull)
                .toList());
        loaded = load(settings);
        watch.start(() -> {
            try {
                loaded = load(settings);
                LOG.info("reloaded the certificates for calling engines");
            } catch (IOException e) {
                LOG.warn("keeping the last good certificates for calling engines: {}", e.getMessage());
            }
        });
    }

    private static Loaded load(Settings settings) throws IOException {
        try {
            SSLContext context = SSLContext.getInstance("TLS");
            context.init(keysOf(settings), new TrustManager[] {trustOf(settings)}, null);
            return new Loaded(
                    context,
                    Suppliers.memoize(
                            () -> SideCalls.newClient().sslContext(context).build()));
        } catch (GeneralSecurityException e) {
            throw new IOException("cannot set up TLS: " + e.getMessage(), e);
        }
    }

    private static KeyManager[] keysOf(Settings settings) throws IOException, GeneralSecurityException {
        if (settings.certificateFile() == null || settings.keyFile() == null) {
            if (settings.certificateFile() != null || settings.keyFile() != null) {
                throw new IOException("a client certificate and its key go together");
            }
            return new KeyManager[0];
        }
        Identity identity = Identity.read(settings.certificateFile(), settings.keyFile());
        KeyStore store = emptyStore();
        store.setKeyEntry(
                "client", identity.key(), new char[0], identity.chain().toArray(X509Certificate[]::new));
        var keys = KeyManagerFactory.getInstance(KeyManagerFactory.getDefaultAlgorithm());
        keys.init(store, new char[0]);
        return keys.getKeyManagers();
    }

    private static TrustManager trustOf(Settings settings) throws IOException, GeneralSecurityException {
        KeyStore store = null;
        if (settings.caFile() != null) {
            store = emptyStore();
            for (X509Certificate certificate : Identity.certificatesIn(settings.caFile())) {
                store.setCertificateEntry("ca-" + store.size(), certificate);
            }
        }
        var trust = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
        trust.init(store);
        var usual = (X509TrustManager) trust.getTrustManagers()[0];
        return settings.verify() == Verify.FULL ? usual : new AnyName(settings.verify() == Verify.CA ? usual : null);
    }

    private static KeyStore emptyStore() throws IOException, GeneralSecurityException {
        KeyStore store = KeyStore.getInstance("PKCS12");
        store.load(null, null);
        return store;
    }

    public SSLContext context() {
        return loaded.context();
    }

    public HttpClient http() {
        return loaded.http().get();
    }

    @Override
    public boolean isClient() {
        return true;
    }

    @Override
    public List<String> cipherSuites() {
        return List.of(context().getDefaultSSLParameters().getCipherSuites());
    }

    @Override
    @SuppressWarnings("deprecation")
    public ApplicationProtocolNegotiator applicationProtocolNegotiator() {
        return List::of;
    }

    @Override
    public SSLEngine newEngine(ByteBufAllocator allocator) {
        throw new UnsupportedOperationException("a client's connection needs its peer's address");
    }

    @Override
    public SSLEngine newEngine(ByteBufAllocator allocator, String peerHost, int peerPort) {
        SSLEngine engine = context().createSSLEngine(peerHost, peerPort);
        engine.setUseClientMode(true);
        SSLParameters parameters = engine.getSSLParameters();
        parameters.setEndpointIdentificationAlgorithm("HTTPS");
        engine.setSSLParameters(parameters);
        return engine;
    }

    @Override
    public SSLSessionContext sessionContext() {
        return context().getClientSessionContext();
    }

    @Override
    public void close() {
        watch.close();
    }
}
