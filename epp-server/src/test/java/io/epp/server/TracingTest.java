package io.epp.server;

import static io.epp.server.GatewayStream.chat;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.Empty;
import io.epp.datastore.Clock;
import io.epp.server.cli.ServerOptions;
import io.epp.server.process.PickerServer;
import io.grpc.MethodDescriptor;
import io.grpc.Server;
import io.grpc.ServerServiceDefinition;
import io.grpc.netty.NettyServerBuilder;
import io.grpc.protobuf.ProtoUtils;
import io.grpc.stub.ServerCalls;
import java.net.InetSocketAddress;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class TracingTest {
    private static final String TRACE = "0af7651916cd43dd8448eb211c80319c";
    private static final String PARENT = "00-" + TRACE + "-b7ad6b7169203331-01";

    /** Gives the traceparent that the engine got. Closing the picker flushes its spans. */
    private static String serveOne(Map<String, String> environment, String... flags) throws Exception {
        try (var engine = new MockEngine("127.0.0.1")) {
            ServerOptions options = ServerOptions.of(
                    environment,
                    Stream.of(
                                    TestPicker.LOOPBACK,
                                    List.of("--http-port=0", "--endpoints=" + engine.address),
                                    List.of(flags))
                            .flatMap(List::stream)
                            .toArray(String[]::new));
            try (var picker = new PickerServer(options.settings(), Clock.SYSTEM, new SplittableRandom(1))) {
                new HttpCaller(picker.httpPort()).chat(chat("secret"), "traceparent", PARENT);
            }
            return engine.last().headers().getFirst("traceparent");
        }
    }

    private static void assertIsTheSpan(byte[] export, String forwarded) {
        assertThat(forwarded).startsWith("00-" + TRACE).isNotEqualTo(PARENT);
        assertThat(HexFormat.of().formatHex(export))
                .contains(TRACE, "b7ad6b7169203331", forwarded.split("-")[2]);
        assertThat(new String(export, UTF_8))
                .contains("gateway.request", "epp.endpoint")
                .doesNotContain("secret");
    }

    @Test
    void spanContinuesTheTraceOverHttp() throws Exception {
        try (var collector = new MockEngine("127.0.0.1")) {
            Map<String, String> environment = Map.of(
                    "OTEL_EXPORTER_OTLP_ENDPOINT",
                    "http://" + collector.address,
                    "OTEL_EXPORTER_OTLP_PROTOCOL",
                    "http/protobuf");
            assertThat(serveOne(environment, "--tracing=false")).isEqualTo(PARENT);
            assertThat(serveOne(Map.of())).isEqualTo(PARENT);
            assertThat(collector.seen).isEmpty();

            String forwarded = serveOne(environment);

            assertIsTheSpan(collector.last().body(), forwarded);
        }
    }

    @Test
    void grpcIsTheDefaultProtocol() throws Exception {
        var export = new CompletableFuture<byte[]>();
        String service = "opentelemetry.proto.collector.trace.v1.TraceService";
        var anyMessage = ProtoUtils.marshaller(Empty.getDefaultInstance());
        var method = MethodDescriptor.newBuilder(anyMessage, anyMessage)
                .setType(MethodDescriptor.MethodType.UNARY)
                .setFullMethodName(service + "/Export")
                .build();
        Server collector = NettyServerBuilder.forAddress(new InetSocketAddress("127.0.0.1", 0))
                .addService(ServerServiceDefinition.builder(service)
                        .addMethod(method, ServerCalls.asyncUnaryCall((request, reply) -> {
                            export.complete(request.toByteArray());
                            reply.onNext(request.getDefaultInstanceForType());
                            reply.onCompleted();
                        }))
                        .build())
                .build()
                .start();
        try {
            String forwarded =
                    serveOne(Map.of("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:" + collector.getPort()));

            assertIsTheSpan(export.get(), forwarded);
        } finally {
            collector.shutdownNow();
        }
    }
}
