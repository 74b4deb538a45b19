package io.epp.server.extproc;

import io.envoyproxy.envoy.service.ext_proc.v3.ExternalProcessorGrpc;
import io.envoyproxy.envoy.service.ext_proc.v3.ExternalProcessorProto;
import io.envoyproxy.envoy.service.ext_proc.v3.ProcessingRequest;
import io.envoyproxy.envoy.service.ext_proc.v3.ProcessingResponse;
import io.epp.datastore.support.Throttle;
import io.epp.server.metrics.StreamMetrics;
import io.epp.server.request.Entrance;
import io.epp.server.request.PoolChooser;
import io.epp.server.request.Rejection;
import io.grpc.BindableService;
import io.grpc.ServerStreamTracer;
import io.grpc.stub.ServerCallStreamObserver;
import io.grpc.stub.StreamObserver;
import io.netty.channel.EventLoopGroup;
import io.netty.util.concurrent.EventExecutor;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicInteger;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The ExternalProcessor service. It must be served with a direct executor on the given loops. */
public final class ExtProcService {
    private static final Logger LOG = LoggerFactory.getLogger(ExtProcService.class);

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

    /** The service of one port, whose requests go to those pools. */
    public BindableService forPools(PoolChooser pools) {
        Entrance own = entrance.to(pools);
        return new ExternalProcessorGrpc.ExternalProcessorImplBase() {
            @Override
            public StreamObserver<ProcessingRequest> process(StreamObserver<ProcessingResponse> replies) {
                return new ExtProcStream(
                        ExtProcService.this, own, (ServerCallStreamObserver<ProcessingResponse>) replies);
            }
        };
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
    void warnOfBlindSpots(Protocol protocol) {
        if (!protocol.showsBodyBeforePick()) {
            warn("the gateway's request_body_mode hides the body until after the pick, so requests are routed by load "
                    + "alone; use FULL_DUPLEX_STREAMED or BUFFERED for prefix affinity and model rewrites");
        }
        if (protocol.response() == BodyMode.NONE) {
            warn(
                    "the gateway's response_body_mode is NONE, so token usage is not seen and a rewritten model's name is not restored; "
                            + "a request counts as in flight to its end only with response_trailer_mode: SEND");
        } else if (protocol.response() == BodyMode.BUFFERED) {
            warn("the gateway's response_body_mode is BUFFERED, so clients get a streamed answer only when it is "
                    + "complete; use STREAMED or FULL_DUPLEX_STREAMED");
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
