package io.epp.bench.process;

import com.google.protobuf.ByteString;
import io.envoyproxy.envoy.service.ext_proc.v3.BodyMutation;
import io.envoyproxy.envoy.service.ext_proc.v3.BodyResponse;
import io.envoyproxy.envoy.service.ext_proc.v3.CommonResponse;
import io.envoyproxy.envoy.service.ext_proc.v3.ExternalProcessorGrpc;
import io.envoyproxy.envoy.service.ext_proc.v3.HeadersResponse;
import io.envoyproxy.envoy.service.ext_proc.v3.HttpBody;
import io.envoyproxy.envoy.service.ext_proc.v3.ProcessingRequest;
import io.envoyproxy.envoy.service.ext_proc.v3.ProcessingResponse;
import io.envoyproxy.envoy.service.ext_proc.v3.StreamedBodyResponse;
import io.epp.datastore.Address;
import io.epp.datastore.net.Transport;
import io.epp.server.log.Logging;
import io.epp.server.request.Headers;
import io.epp.server.tls.ServerTls;
import io.epp.server.tls.TlsPolicy;
import io.grpc.netty.NettyServerBuilder;
import io.grpc.protobuf.services.HealthStatusManager;
import io.grpc.stub.ServerCallStreamObserver;
import io.grpc.stub.StreamObserver;
import io.netty.channel.EventLoopGroup;
import io.netty.handler.ssl.SslContext;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The least that a picker on epp's stack can do: hold the body, name a fixed destination, and echo every byte. */
public final class Floor extends ExternalProcessorGrpc.ExternalProcessorImplBase {
    static final ProcessingResponse DESTINATION = destination();
    static final ProcessingResponse RESPONSE_HEADERS = ProcessingResponse.newBuilder()
            .setResponseHeaders(HeadersResponse.getDefaultInstance())
            .build();

    private Floor() {}

    /** Takes a picker's flags, and reads only the ports and TLS. */
    public static void main(String[] flags) throws IOException, InterruptedException {
        Logging.configure(Logging.WARNINGS_ONLY);
        EventLoopGroup loops = Transport.newLoops("floor", Runtime.getRuntime().availableProcessors());
        NettyServerBuilder extProc = on(portOf("--grpc-port=", flags), loops).addService(new Floor());
        SslContext tls = tlsOf(flags);
        (tls == null ? extProc : extProc.sslContext(tls)).build().start();
        serveHealth(flags, loops);
    }

    static @Nullable SslContext tlsOf(String[] flags) throws IOException {
        return Boolean.parseBoolean(valueOf("--secure-serving=", flags))
                ? ServerTls.forGrpc(null, TlsPolicy.of("VersionTLS12", List.of()))
                : null;
    }

    static int portOf(String flag, String[] flags) {
        return Integer.parseInt(valueOf(flag, flags));
    }

    /** It does not return. */
    static void serveHealth(String[] flags, EventLoopGroup loops) throws IOException, InterruptedException {
        on(portOf("--grpc-health-port=", flags), loops)
                .addService(new HealthStatusManager().getHealthService())
                .build()
                .start()
                .awaitTermination();
    }

    private static String valueOf(String flag, String[] flags) {
        return Stream.of(flags)
                .filter(given -> given.startsWith(flag))
                .findFirst()
                .orElseThrow()
                .substring(flag.length());
    }

    private static NettyServerBuilder on(int port, EventLoopGroup loops) {
        return NettyServerBuilder.forAddress(new Address("127.0.0.1", port).toSocketAddress())
                .channelType(Transport.serverChannel())
                .bossEventLoopGroup(loops)
                .workerEventLoopGroup(loops)
                .directExecutor()
                .flowControlWindow(NettyServerBuilder.DEFAULT_FLOW_CONTROL_WINDOW);
    }

    @Override
    public StreamObserver<ProcessingRequest> process(StreamObserver<ProcessingResponse> replies) {
        ((ServerCallStreamObserver<ProcessingResponse>) replies).setOnCancelHandler(() -> {});
        List<HttpBody> held = new ArrayList<>();
        return new StreamObserver<>() {
            @Override
            public void onNext(ProcessingRequest message) {
                if (message.hasResponseBody()) {
                    replies.onNext(ProcessingResponse.newBuilder()
                            .setResponseBody(echo(message.getResponseBody()))
                            .build());
                } else if (message.hasResponseHeaders()) {
                    replies.onNext(RESPONSE_HEADERS);
                } else if (message.hasRequestBody()) {
                    held.add(message.getRequestBody());
                }
                if (message.getRequestBody().getEndOfStream()) {
                    replies.onNext(DESTINATION);
                    held.forEach(chunk -> replies.onNext(ProcessingResponse.newBuilder()
                            .setRequestBody(echo(chunk))
                            .build()));
                    held.clear();
                }
            }

            @Override
            public void onError(Throwable cause) {}

            @Override
            public void onCompleted() {
                replies.onCompleted();
            }
        };
    }

    private static BodyResponse echo(HttpBody chunk) {
        var streamed =
                StreamedBodyResponse.newBuilder().setBody(chunk.getBody()).setEndOfStream(chunk.getEndOfStream());
        return BodyResponse.newBuilder()
                .setResponse(CommonResponse.newBuilder()
                        .setBodyMutation(BodyMutation.newBuilder().setStreamedResponse(streamed)))
                .build();
    }

    private static ProcessingResponse destination() {
        var reply = ProcessingResponse.newBuilder();
        reply.getRequestHeadersBuilder()
                .getResponseBuilder()
                .getHeaderMutationBuilder()
                .addSetHeadersBuilder()
                .getHeaderBuilder()
                .setKey(Headers.DESTINATION)
                .setRawValue(ByteString.copyFromUtf8("127.0.0.1:8000"));
        return reply.build();
    }
}
