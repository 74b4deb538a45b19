package io.epp.sim.load;

import io.envoyproxy.envoy.service.ext_proc.v3.ExternalProcessorGrpc;
import io.epp.datastore.Address;
import io.epp.datastore.Clock;
import io.epp.datastore.net.Transport;
import io.grpc.CallOptions;
import io.grpc.ManagedChannel;
import io.grpc.netty.GrpcSslContexts;
import io.grpc.netty.NettyChannelBuilder;
import io.netty.channel.EventLoopGroup;
import io.netty.handler.ssl.util.InsecureTrustManagerFactory;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import javax.net.ssl.SSLException;

/** Stands in for the gateway: asks a picker over ext-proc, then sends the request where the picker says. */
public final class ExtProcSender implements Sender {
    /** One thread serves the picker's connection and the engines', so a chunk is relayed without a hand-over. */
    private final EventLoopGroup loop = Transport.newLoops("sim-gateway", 1);

    private final Address picker;
    private final ManagedChannel channel;

    private ExtProcSender(Address picker, NettyChannelBuilder builder) {
        this.picker = picker;
        channel = builder.eventLoopGroup(loop)
                .channelType(Transport.channel())
                .executor(loop)
                .disableRetry()
                .build();
    }

    public static ExtProcSender plaintext(Address picker) {
        return new ExtProcSender(
                picker, NettyChannelBuilder.forAddress(picker.toSocketAddress()).usePlaintext());
    }

    /** Accepts any certificate, as gateways do, since a picker's is self-signed by default. */
    public static ExtProcSender tlsWithoutValidation(Address picker) throws SSLException {
        var tls = GrpcSslContexts.forClient()
                .trustManager(InsecureTrustManagerFactory.INSTANCE)
                .build();
        return new ExtProcSender(
                picker, NettyChannelBuilder.forAddress(picker.toSocketAddress()).sslContext(tls));
    }

    @Override
    public CompletableFuture<RequestResult> send(String path, byte[] body) {
        var reader = new ResponseReader(Clock.SYSTEM);
        var call = channel.newCall(ExternalProcessorGrpc.getProcessMethod(), CallOptions.DEFAULT);
        loop.execute(() -> new ExtProcExchange(call, picker, loop, path, reader).start(body));
        return reader.result();
    }

    @Override
    public void close() {
        try {
            channel.shutdownNow().awaitTermination(5, TimeUnit.SECONDS);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
        Transport.shutDown(loop);
    }
}
