package io.epp.server.extproc;

import com.google.protobuf.ByteString;
import io.envoyproxy.envoy.service.ext_proc.v3.ExternalProcessorGrpc;
import io.envoyproxy.envoy.service.ext_proc.v3.ExternalProcessorProto;
import io.envoyproxy.envoy.service.ext_proc.v3.ProcessingResponse;
import io.epp.datastore.support.Throttle;
import io.epp.server.metrics.StreamMetrics;
import io.epp.server.request.Entrance;
import io.epp.server.request.Exchange;
import io.epp.server.request.PoolChooser;
import io.epp.server.request.Rejection;
import io.epp.server.request.Sight;
import io.grpc.Metadata;
import io.grpc.ServerCallHandler;
import io.grpc.ServerServiceDefinition;
import io.grpc.ServerStreamTracer;
import io.grpc.stub.ServerCallStreamObserver;
import io.grpc.stub.ServerCalls;
import io.grpc.stub.StreamObserver;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.SingleThreadEventLoop;
import io.netty.util.concurrent.EventExecutor;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The ExternalProcessor service. It must be served with a direct executor on the given loops. */
public final class ExtProcService {
    private static final Logger LOG = LoggerFactory.getLogger(ExtProcService.class);

    /** The two-filter set-up names each filter's part in this header of its streams. */
    private static final Metadata.Key<String> ROLE = Metadata.Key.of("x-epp-filter", Metadata.ASCII_STRING_MARSHALLER);

    private final WatchedResponses watched = new WatchedResponses();
    private final Map<EventExecutor, ChunkBatcher> batchers = new ConcurrentHashMap<>();
    private final Entrance entrance;
    private final StreamMetrics metrics;
    private final EventLoopGroup loops;
    private final ExtProcSettings settings;
    private final AtomicInteger openRequests = new AtomicInteger();
    private final Throttle warnings;
    private final Throttle faults;
    private volatile boolean refusing;

    public ExtProcService(Entrance entrance, StreamMetrics metrics, EventLoopGroup loops, ExtProcSettings settings) {
        // Loaded on first use, the descriptors would outlast Envoy's 200 ms message timeout for the first request.
        var unused = ExternalProcessorProto.getDescriptor();
        this.entrance = entrance;
        this.metrics = metrics;
        this.loops = loops;
        this.settings = settings;
        warnings = new Throttle(entrance.clock(), Duration.ofHours(1));
        faults = new Throttle(entrance.clock(), Duration.ofSeconds(10));
    }

    /** The services of one port, whose requests go to those pools. */
    public List<ServerServiceDefinition> forPools(PoolChooser pools) {
        Entrance own = entrance.to(pools);
        var process = ExternalProcessorGrpc.getProcessMethod();
        ServerCallHandler<ByteString, ProcessingResponse> byRole = (call, headers) -> {
            String role = Objects.requireNonNullElse(headers.get(ROLE), "");
            return ServerCalls.<ByteString, ProcessingResponse>asyncBidiStreamingCall(
                            replies -> open(role, own, (ServerCallStreamObserver<ProcessingResponse>) replies))
                    .startCall(call, headers);
        };
        return List.of(
                ServerServiceDefinition.builder(ExternalProcessorGrpc.SERVICE_NAME)
                        .addMethod(
                                process.toBuilder(new MessageBytes(), process.getResponseMarshaller())
                                        .build(),
                                byRole)
                        .build(),
                new AccessLogs(watched).bindService());
    }

    private StreamObserver<ByteString> open(
            String role, Entrance own, ServerCallStreamObserver<ProcessingResponse> call) {
        if (role.equals("first-token")) {
            return new FirstTokenStream(this, call);
        }
        if (!role.isEmpty() && !role.equals("pick")) {
            warn("the gateway's " + ROLE.name() + " is neither pick nor first-token, and is ignored");
        }
        return new ExtProcStream(this, own, call, role.equals("pick"));
    }

    ChunkBatcher batcher() {
        return batchers.computeIfAbsent(
                thisLoop(),
                loop -> new ChunkBatcher(
                        (SingleThreadEventLoop) loop, settings.batchDelay().toNanos()));
    }

    WatchedResponses watched() {
        return watched;
    }

    void onUnjoined(StreamMetrics.Unjoined missing) {
        metrics.unjoined().add(missing);
        warn((missing == StreamMetrics.Unjoined.FIRST_TOKEN
                        ? "the gateway's first-token filter did not show a response, so its prefill was counted to its end"
                        : "the gateway's access log did not tell how a response ended, so it counts as complete")
                + "; both filters and the log must reach the same replica, as in config/envoy-first-token.yaml");
    }

    /** The server must be built with this, or the streams' buffers would not be counted. */
    public ServerStreamTracer.Factory bufferCounter() {
        return StreamBuffers.factory(entrance.limits());
    }

    /** From now on they get a 503, which a client can act on, rather than the gateway's 500 for a closed port. */
    public void refuseNewRequests() {
        refusing = true;
    }

    public int openRequests() {
        return openRequests.get();
    }

    StreamMetrics metrics() {
        return metrics;
    }

    ExtProcSettings settings() {
        return settings;
    }

    /** Counts the request as open, even if it throws, until {@link #onRequestEnded}. */
    void admitRequest() throws Rejection {
        // Counted first, so that a drain which has seen no open request cannot miss this one.
        openRequests.incrementAndGet();
        if (refusing) {
            throw new Rejection(Rejection.Reason.SHUTTING_DOWN, "the endpoint picker is shutting down; try again");
        }
    }

    void onRequestEnded() {
        openRequests.decrementAndGet();
    }

    EventExecutor thisLoop() {
        for (EventExecutor loop : loops) {
            if (loop.inEventLoop()) {
                return loop;
            }
        }
        throw new IllegalStateException("a stream is running outside its event loop");
    }

    /** These modes route every request, so without a warning nobody would learn what they cost. */
    void warnOfBlindSpots(Protocol protocol, Sight sight) {
        if (!protocol.showsBodyBeforePick()) {
            warn("the gateway's request_body_mode hides the body until after the pick, so requests are routed by load "
                    + "alone; use FULL_DUPLEX_STREAMED or BUFFERED for prefix affinity and model rewrites");
        }
        if (sight == Sight.NONE) {
            warn("the gateway's response_body_mode is NONE, so neither first tokens nor token usage are seen; "
                    + "a request counts as in flight to its end only with response_trailer_mode: SEND");
        } else if (sight == Sight.BUFFERED) {
            warn("the gateway's response_body_mode is BUFFERED, so clients get a streamed answer only when it is "
                    + "complete; use STREAMED or FULL_DUPLEX_STREAMED");
        }
    }

    /** Says what the features that are in use lose for want of the whole response. */
    void warnOfBlindSpots(Exchange exchange) {
        for (String lost : exchange.blindSpots()) {
            warn("the gateway does not show whole responses, so " + lost
                    + "; use response_body_mode: FULL_DUPLEX_STREAMED if you need that");
        }
    }

    /** For a fixed set of messages. */
    void warn(String message) {
        if (warnings.allows(message)) {
            LOG.warn(message);
        }
    }

    void logFault(RuntimeException fault) {
        if (faults.allows(fault.getClass().getName())) {
            LOG.error("a request failed inside the picker", fault);
        }
    }
}
