package io.epp.server.extproc;

import io.envoyproxy.envoy.service.ext_proc.v3.ExternalProcessorGrpc;
import io.envoyproxy.envoy.service.ext_proc.v3.ExternalProcessorProto;
import io.envoyproxy.envoy.service.ext_proc.v3.ProcessingRequest;
import io.envoyproxy.envoy.service.ext_proc.v3.ProcessingResponse;
import io.epp.server.log.Throttle;
import io.epp.server.metrics.StreamMetrics;
import io.epp.server.routing.Router;
import io.grpc.stub.ServerCallStreamObserver;
import io.grpc.stub.StreamObserver;
import io.netty.channel.EventLoopGroup;
import io.netty.util.concurrent.EventExecutor;
import java.time.Duration;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The ExternalProcessor service. It must be served with a direct executor on the given loops. */
public final class ExtProcService extends ExternalProcessorGrpc.ExternalProcessorImplBase {
    private static final Logger LOG = LoggerFactory.getLogger(ExtProcService.class);

    private final Router router;
    private final StreamMetrics metrics;
    private final EventLoopGroup loops;
    private final Protocol assumedProtocol;
    private final Duration bodyWait;
    private final Throttle warnings;
    private final Throttle faults;

    /**
     * @param assumedMode for a gateway that does not announce its body mode
     * @param bodyWait how long such a gateway has to begin the body
     */
    public ExtProcService(
            Router router, StreamMetrics metrics, EventLoopGroup loops, BodyMode assumedMode, Duration bodyWait) {
        // Loaded on first use, the descriptors would outlast Envoy's 200 ms message timeout for the first request.
        var unused = ExternalProcessorProto.getDescriptor();
        this.router = router;
        this.metrics = metrics;
        this.loops = loops;
        this.bodyWait = bodyWait;
        assumedProtocol = Protocol.assumed(assumedMode);
        warnings = new Throttle(router.clock(), Duration.ofHours(1));
        faults = new Throttle(router.clock(), Duration.ofSeconds(10));
    }

    @Override
    public StreamObserver<ProcessingRequest> process(StreamObserver<ProcessingResponse> replies) {
        return new ExtProcStream(this, (ServerCallStreamObserver<ProcessingResponse>) replies);
    }

    Router router() {
        return router;
    }

    StreamMetrics metrics() {
        return metrics;
    }

    Protocol assumedProtocol() {
        return assumedProtocol;
    }

    Duration bodyWait() {
        return bodyWait;
    }

    Future<?> scheduleOnThisLoop(Duration delay, Runnable task) {
        for (EventExecutor loop : loops) {
            if (loop.inEventLoop()) {
                return loop.schedule(task, delay.toNanos(), TimeUnit.NANOSECONDS);
            }
        }
        throw new IllegalStateException("a stream is running outside its event loop");
    }

    /** These modes route every request, so without a warning nobody would learn what they cost. */
    void warnOfBlindSpots(Protocol protocol) {
        if (!protocol.showsBodyBeforePick()) {
            warn("the gateway's request_body_mode hides the body until after the pick, so requests are routed by load "
                    + "alone; use FULL_DUPLEX_STREAMED or BUFFERED for prefix and LoRA affinity");
        }
        if (protocol.response() == BodyMode.NONE) {
            warn("the gateway's response_body_mode is NONE, so token usage is not seen and a streamed request may "
                    + "stop counting as in flight at its response headers");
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
