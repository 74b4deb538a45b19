package io.epp.server.tls;

import io.epp.datastore.support.FileWatch;
import io.grpc.netty.GrpcSslContexts;
import io.netty.buffer.ByteBufAllocator;
import io.netty.handler.ssl.ApplicationProtocolNegotiator;
import io.netty.handler.ssl.ClientAuth;
import io.netty.handler.ssl.SslContext;
import io.netty.handler.ssl.SslContextBuilder;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicReference;
import javax.net.ssl.SSLEngine;
import javax.net.ssl.SSLSessionContext;
import org.jspecify.annotations.Nullable;

/** A TLS context whose certificate follows its files. Open connections keep the one that they began with. */
public final class ServerTls extends SslContext implements AutoCloseable {
    private final @Nullable FileWatch watch;
    private final AtomicReference<SslContext> latest = new AtomicReference<>();

    private ServerTls(@Nullable Path folder, TlsPolicy policy, boolean grpc, @Nullable Path clientCa)
            throws IOException {
        if (folder == null) {
            latest.set(contextOf(Identity.selfSigned(), policy, grpc, clientCa));
        }
        watch = folder == null
                ? null
                : CertificateFolder.follow(folder, identity -> latest.set(contextOf(identity, policy, grpc, clientCa)));
    }

    /** Without a folder, the certificate is self-signed. */
    public static ServerTls forGrpc(@Nullable Path folder, TlsPolicy policy) throws IOException {
        return forGrpc(folder, policy, null);
    }

    /** The same. With a CA, clients must show a certificate that it has signed. */
    public static ServerTls forGrpc(@Nullable Path folder, TlsPolicy policy, @Nullable Path clientCa)
            throws IOException {
        return new ServerTls(folder, policy, true, clientCa);
    }

    /** Without a folder, the certificate is self-signed. It offers no HTTP/2. */
    public static ServerTls forHttp1(@Nullable Path folder, TlsPolicy policy) throws IOException {
        return new ServerTls(folder, policy, false, null);
    }

    private static SslContext contextOf(Identity identity, TlsPolicy policy, boolean grpc, @Nullable Path clientCa)
            throws IOException {
        SslContextBuilder plain = SslContextBuilder.forServer(identity.key(), identity.chain());
        if (clientCa != null) {
            plain.trustManager(Identity.certificatesIn(clientCa)).clientAuth(ClientAuth.REQUIRE);
        }
        SslContextBuilder builder = (grpc ? GrpcSslContexts.configure(plain) : plain).protocols(policy.protocols());
        return (policy.cipherSuites().isEmpty() ? builder : builder.ciphers(policy.cipherSuites())).build();
    }

    private SslContext current() {
        return Objects.requireNonNull(latest.get());
    }

    @Override
    public boolean isClient() {
        return false;
    }

    @Override
    public List<String> cipherSuites() {
        return current().cipherSuites();
    }

    @Override
    @SuppressWarnings("deprecation")
    public ApplicationProtocolNegotiator applicationProtocolNegotiator() {
        return current().applicationProtocolNegotiator();
    }

    @Override
    public SSLEngine newEngine(ByteBufAllocator allocator) {
        return current().newEngine(allocator);
    }

    @Override
    public SSLEngine newEngine(ByteBufAllocator allocator, String peerHost, int peerPort) {
        return current().newEngine(allocator, peerHost, peerPort);
    }

    @Override
    public SSLSessionContext sessionContext() {
        return current().sessionContext();
    }

    @Override
    public void close() {
        if (watch != null) {
            watch.close();
        }
    }
}
