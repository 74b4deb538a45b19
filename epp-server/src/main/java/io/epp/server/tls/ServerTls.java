package io.epp.server.tls;

import io.epp.datastore.file.FileWatch;
import io.grpc.netty.GrpcSslContexts;
import io.netty.buffer.ByteBufAllocator;
import io.netty.handler.ssl.ApplicationProtocolNegotiator;
import io.netty.handler.ssl.SslContext;
import io.netty.handler.ssl.SslContextBuilder;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import javax.net.ssl.SSLEngine;
import javax.net.ssl.SSLSessionContext;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A TLS context whose certificate follows its files. Open connections keep the one that they began with. */
public final class ServerTls extends SslContext implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(ServerTls.class);

    private final @Nullable FileWatch watch;
    private volatile SslContext current;

    private ServerTls(Identity identity, @Nullable FileWatch watch) throws IOException {
        this.watch = watch;
        current = contextOf(identity);
    }

    public static ServerTls selfSigned() throws IOException {
        return new ServerTls(Identity.selfSigned(), null);
    }

    /** Serves {@code tls.crt} and {@code tls.key} from the folder. */
    public static ServerTls fromFolder(Path folder) throws IOException {
        Path certificate = folder.resolve("tls.crt");
        Path key = folder.resolve("tls.key");
        var watch = new FileWatch(List.of(certificate, key));
        var tls = new ServerTls(Identity.read(certificate, key), watch);
        watch.start(() -> tls.reload(certificate, key));
        return tls;
    }

    private void reload(Path certificate, Path key) {
        try {
            current = contextOf(Identity.read(certificate, key));
            LOG.info("reloaded the certificate {}", certificate);
        } catch (IOException e) {
            LOG.warn("keeping the last good certificate: {}", e.getMessage());
        }
    }

    private static SslContext contextOf(Identity identity) throws IOException {
        return GrpcSslContexts.configure(SslContextBuilder.forServer(identity.key(), identity.chain()))
                .build();
    }

    @Override
    public boolean isClient() {
        return false;
    }

    @Override
    public List<String> cipherSuites() {
        return current.cipherSuites();
    }

    @Override
    @SuppressWarnings("deprecation")
    public ApplicationProtocolNegotiator applicationProtocolNegotiator() {
        return current.applicationProtocolNegotiator();
    }

    @Override
    public SSLEngine newEngine(ByteBufAllocator allocator) {
        return current.newEngine(allocator);
    }

    @Override
    public SSLEngine newEngine(ByteBufAllocator allocator, String peerHost, int peerPort) {
        return current.newEngine(allocator, peerHost, peerPort);
    }

    @Override
    public SSLSessionContext sessionContext() {
        return current.sessionContext();
    }

    @Override
    public void close() {
        if (watch != null) {
            watch.close();
        }
    }
}
