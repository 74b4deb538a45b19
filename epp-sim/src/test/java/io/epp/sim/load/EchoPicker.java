package io.epp.sim.load;

import com.google.protobuf.ByteString;
import io.envoyproxy.envoy.service.ext_proc.v3.BodyResponse;
import io.envoyproxy.envoy.service.ext_proc.v3.ExternalProcessorGrpc;
import io.envoyproxy.envoy.service.ext_proc.v3.HeadersResponse;
import io.envoyproxy.envoy.service.ext_proc.v3.HttpBody;
import io.envoyproxy.envoy.service.ext_proc.v3.ProcessingRequest;
import io.envoyproxy.envoy.service.ext_proc.v3.ProcessingResponse;
import io.epp.datastore.Address;
import io.grpc.Server;
import io.grpc.netty.NettyServerBuilder;
import io.grpc.stub.StreamObserver;
import io.netty.handler.ssl.SslContext;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/** A full-duplex ext-proc server that returns every body as it came, unless a test tampers with its replies. */
final class EchoPicker extends ExternalProcessorGrpc.ExternalProcessorImplBase implements AutoCloseable {
    final Queue<ProcessingRequest> received = new ConcurrentLinkedQueue<>();
    final AtomicInteger openStreams = new AtomicInteger();
    volatile UnaryOperator<ProcessingResponse> tamper = UnaryOperator.identity();

    private final Supplier<String> destinations;
    private final Server server;

    EchoPicker(Supplier<String> destinations, @Nullable SslContext tls) throws IOException {
        this.destinations = destinations;
        server = NettyServerBuilder.forAddress(new InetSocketAddress("127.0.0.1", 0))
                .sslContext(tls)
                .directExecutor()
                .addService(this)
                .build()
                .start();
    }

    Address address() {
        return new Address("127.0.0.1", server.getPort());
    }

    @Override
    public StreamObserver<ProcessingRequest> process(StreamObserver<ProcessingResponse> replies) {
        openStreams.incrementAndGet();
        var held = new ArrayList<HttpBody>();
        return new StreamObserver<>() {
            @Override
            public void onNext(ProcessingRequest message) {
                received.add(message);
                answer(message, held).forEach(reply -> replies.onNext(tamper.apply(reply.build())));
            }

            @Override
            public void onError(Throwable cause) {
                openStreams.decrementAndGet();
            }

            @Override
            public void onCompleted() {
                openStreams.decrementAndGet();
                replies.onCompleted();
            }
        };
    }

    @Override
    public void close() {
        server.shutdownNow();
    }

    private List<ProcessingResponse.Builder> answer(ProcessingRequest message, List<HttpBody> held) {
        var replies = new ArrayList<ProcessingResponse.Builder>();
        if (message.hasRequestBody()) {
            held.add(message.getRequestBody());
        }
        if (message.getRequestBody().getEndOfStream()) {
            var pick = HeadersResponse.newBuilder();
            pick.getResponseBuilder()
                    .getHeaderMutationBuilder()
                    .addSetHeadersBuilder()
                    .getHeaderBuilder()
                    .setKey("x-gateway-destination-endpoint")
                    .setRawValue(ByteString.copyFromUtf8(destinations.get()));
            replies.add(ProcessingResponse.newBuilder().setRequestHeaders(pick));
            held.forEach(chunk -> replies.add(ProcessingResponse.newBuilder().setRequestBody(echo(chunk))));
        } else if (message.hasResponseHeaders()) {
            replies.add(ProcessingResponse.newBuilder().setResponseHeaders(HeadersResponse.getDefaultInstance()));
        } else if (message.hasResponseBody()) {
            replies.add(ProcessingResponse.newBuilder().setResponseBody(echo(message.getResponseBody())));
        }
        return replies;
    }

    private static BodyResponse.Builder echo(HttpBody chunk) {
        var reply = BodyResponse.newBuilder();
        reply.getResponseBuilder()
                .getBodyMutationBuilder()
                .getStreamedResponseBuilder()
                .setBody(chunk.getBody())
                .setEndOfStream(chunk.getEndOfStream());
        return reply;
    }
}
