package io.epp.server.extproc;

import com.google.protobuf.ByteString;
import io.envoyproxy.envoy.service.ext_proc.v3.ProcessingRequest;
import io.envoyproxy.envoy.service.ext_proc.v3.ProcessingResponse;
import io.epp.server.body.request.Api;
import io.epp.server.request.Entrance;
import io.epp.server.request.Exchange;
import io.epp.server.request.Headers;
import io.epp.server.request.Rejection;
import io.epp.server.request.Rejection.Reason;
import io.epp.server.request.Route;
import io.epp.server.request.Sight;
import io.grpc.Status;
import io.grpc.stub.ServerCallStreamObserver;
import io.grpc.stub.StreamObserver;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * One HTTP request's ext-proc stream. Every call, timers included, comes on the connection's event loop.
 *
 * <pre>
 * AwaitingHeaders -- request headers --> Open: a RequestSide and a ResponseSide
 *        |                                 | a response before the pick
 *        +-- a response -------------> Passing: another filter's answer
 *
 * Any state -- refusal, half-close or cancel --> Closed
 * </pre>
 */
final class ExtProcStream implements StreamObserver<ByteString>, RequestSide.Waiter {
    /** Under Envoy's default message timeout of 200 ms, which runs while the headers are unanswered. */
    private static final Duration STREAMED_BODY_WAIT = Duration.ofMillis(100);

    /** Any large reply blocks the outbox for a moment, so only a longer block counts against the budget. */
    private static final long UNCOUNTED_BLOCK_MILLIS = 1000;

    private sealed interface State {}

    private record AwaitingHeaders() implements State {}

    private record Open(Protocol protocol, Exchange exchange, RequestSide request, ResponseSide response)
            implements State {}

    private record Passing(LocalReply reply) implements State {}

    private record Closed() implements State {}

    private final ExtProcService service;
    private final Entrance entrance;
    private final Outbox outbox;
    private final ChunkBatcher batcher;
    private final boolean hasFirstTokenFilter;
    private final StreamBuffers buffers = StreamBuffers.CURRENT.get();
    private @Nullable Future<?> blockTimer;
    private final long openedAt;
    private State state = new AwaitingHeaders();
    private @Nullable Future<?> timer;
    private boolean timerAwaitsFirstChunk;
    private boolean paused;
    private long lastChunkAt;

    /** A message that had been asked for before the pause. No other is asked for until it has been handled. */
    private @Nullable ByteString heldBack;

    ExtProcStream(
            ExtProcService service,
            Entrance entrance,
            ServerCallStreamObserver<ProcessingResponse> call,
            boolean hasFirstTokenFilter) {
        this.hasFirstTokenFilter = hasFirstTokenFilter;
        this.service = service;
        this.entrance = entrance;
        batcher = service.batcher();
        openedAt = service.metrics().onOpened();
        outbox = new Outbox(call, this::onBlocked);
        buffers.whenRefused(() -> service.thisLoop().execute(() -> attemptAlone(buffers::onMessageTaken)));
        call.setOnCancelHandler(this::onCancelled);
        outbox.flush();
    }

    @Override
    public void onNext(ByteString message) {
        if (paused) {
            heldBack = message;
            return;
        }
        if (state instanceof Open open && open.response().hasBegun()) {
            lastChunkAt = batcher.onChunk(lastChunkAt);
        } else if (!(state instanceof Open open && open.request().isDone())) {
            batcher.onRequestPart();
        }
        attempt(() -> dispatch(MessageBytes.decode(message)));
        outbox.onMessageHandled();
    }

    @Override
    public void onCompleted() {
        outbox.finish();
        close(Status.Code.OK);
        outbox.flush();
    }

    @Override
    public void onError(Throwable cause) {
        onCancelled();
    }

    private void onCancelled() {
        outbox.abandon();
        close(Status.Code.CANCELLED);
    }

    private void onBlocked(boolean isBlocked) {
        if (isBlocked) {
            blockTimer = service.thisLoop().schedule(this::onLongBlock, UNCOUNTED_BLOCK_MILLIS, TimeUnit.MILLISECONDS);
        } else if (blockTimer != null) {
            blockTimer.cancel(false);
            blockTimer = null;
            buffers.onReadingResumed();
        }
    }

    /** While a whole request is being sent back, the gateway has nothing more to send. */
    private void onLongBlock() {
        if (state instanceof Closed
                || (state instanceof Open open
                        && open.request().isDone()
                        && !open.response().hasBegun())) {
            return;
        }
        try {
            buffers.onReadingStopped();
        } catch (Rejection noRoom) {
            if (state instanceof Open open) {
                open.exchange().onRejected(noRoom);
            }
            outbox.abort(String.valueOf(noRoom.getMessage()));
            close(Status.Code.RESOURCE_EXHAUSTED);
        }
    }

    private void dispatch(ProcessingRequest message) throws Rejection {
        if (state instanceof Closed) {
            return;
        }
        buffers.onMessageTaken();
        if (message.getObservabilityMode()) {
            service.warn("the gateway runs ext_proc in observability_mode, so the picker cannot route");
            return;
        }
        if (LocalReply.isPartOfOne(message)) {
            buffers.onAnswerBegun();
            if (state instanceof AwaitingHeaders) {
                beginPassing(Protocol.of(message, service.settings().assumedMode()));
            } else if (state instanceof Open open && open.request().isCollecting()) {
                leave(open);
                beginPassing(open.protocol());
            }
        }
        if (state instanceof AwaitingHeaders) {
            open(message);
        } else if (state instanceof Open open) {
            advance(open, message);
        } else if (state instanceof Passing passing) {
            passing.reply().pass(message);
        }
    }

    private void beginPassing(Protocol protocol) {
        state = new Passing(new LocalReply(protocol.response(), outbox));
        service.metrics().onLocalReply();
    }

    private void leave(Open open) {
        stopTimer();
        open.response().onStreamEnded();
        service.onRequestEnded();
    }

    private void open(ProcessingRequest first) throws Rejection {
        if (!first.hasRequestHeaders()) {
            throw new Rejection(
                    Reason.GATEWAY_MISCONFIGURED,
                    "the gateway did not send the request headers first; set request_header_mode: SEND");
        }
        Protocol protocol = Protocol.of(first, service.settings().assumedMode());
        Headers headers = Messages.headers(first.getRequestHeaders());
        List<String> models =
                headers.get(":method").equals("GET") && headers.get(":path").equals("/v1/models")
                        ? entrance.pools().models()
                        : null;
        if (models != null) {
            outbox.add(Replies.modelList(models));
            onCompleted();
            return;
        }
        Exchange exchange = entrance.begin(headers);
        exchange.whenEvicted(this::refuseAlone);
        Sight sight = protocol.sight(hasFirstTokenFilter);
        exchange.expect(sight);
        var request = new RequestSide(protocol, service.settings(), exchange, outbox, this);
        state = new Open(
                protocol, exchange, request, new ResponseSide(protocol.response(), sight, exchange, outbox, service));
        service.admitRequest();
        exchange.takePlace();
        service.warnOfBlindSpots(protocol, sight);
        request.restrictTo(Messages.subset(first));
        request.onHeaders(headers, first.getRequestHeaders().getEndOfStream());
        if (request.isCollecting() && protocol.request() == BodyMode.STREAMED) {
            startTimer(STREAMED_BODY_WAIT, request::onStreamedBodyStalled);
        } else if (request.isCollecting() && !protocol.announced()) {
            timerAwaitsFirstChunk = true;
            startTimer(service.settings().bodyWait(), () -> {
                throw noBodyCame(protocol.request());
            });
        } else if (request.isCollecting() && protocol.request() == BodyMode.DUPLEX) {
            awaitRestOfBody(exchange);
        }
    }

    private void advance(Open open, ProcessingRequest message) throws Rejection {
        RequestSide request = open.request();
        if (request.isCollecting()) {
            request.restrictTo(Messages.subset(message));
        }
        switch (message.getRequestCase()) {
            case REQUEST_BODY -> request.onBody(message.getRequestBody());
            case REQUEST_TRAILERS -> request.onTrailers();
            case RESPONSE_HEADERS ->
                open.response()
                        .onHeaders(
                                Messages.headers(message.getResponseHeaders()),
                                Messages.report(message),
                                message.getResponseHeaders().getEndOfStream());
            case RESPONSE_BODY -> open.response().onBody(message.getResponseBody());
            case RESPONSE_TRAILERS -> open.response().onTrailers();
            default ->
                throw new Rejection(
                        Reason.GATEWAY_MISCONFIGURED,
                        "the gateway sent an unexpected ext_proc message: " + message.getRequestCase());
        }
        if (timerAwaitsFirstChunk || !request.isCollecting()) {
            stopTimer();
        }
        if (request.isCollecting()) {
            awaitRestOfBody(open.exchange());
        }
    }

    private void awaitRestOfBody(Exchange exchange) {
        exchange.body().awaitRest(service.thisLoop(), this::refuseAlone);
    }

    private void refuseAlone(Rejection rejection) {
        attemptAlone(() -> {
            throw rejection;
        });
    }

    private Rejection noBodyCame(BodyMode assumed) {
        return new Rejection(
                Reason.GATEWAY_MISCONFIGURED,
                "no request body followed the headers in "
                        + service.settings().bodyWait().toMillis()
                        + " ms (--body-wait); the gateway does not say how it sends bodies and the picker assumed "
                        + assumed.name().toLowerCase(Locale.ROOT)
                        + ", so unless the client was that slow, set --body-mode to the gateway's request_body_mode: "
                        + "duplex, buffered, streamed or none");
    }

    @Override
    public Executor loop() {
        return service.thisLoop();
    }

    @Override
    public void resumeWith(CompletableFuture<Route> route, boolean moreMayCome, RequestSide.RouteStep step)
            throws Rejection {
        Step take = () -> step.run(Rejection.valueOf(route));
        if (route.isDone()) {
            take.run();
            return;
        }
        if (moreMayCome) {
            buffers.onReadingStopped();
        }
        paused = true;
        var unused = route.whenComplete((made, fault) -> resume(take));
    }

    private void resume(Step step) {
        ByteString message = heldBack;
        paused = false;
        heldBack = null;
        buffers.onReadingResumed();
        batcher.onRequestPart();
        if (state instanceof Open) {
            attempt(step);
            outbox.flush();
            if (message != null) {
                onNext(message);
            }
        }
    }

    /** For a step that no message has set off. */
    private void attemptAlone(Step step) {
        if (!(state instanceof Closed)) {
            attempt(step);
            outbox.flush();
        }
    }

    private void attempt(Step step) {
        try {
            step.run();
        } catch (Rejection rejection) {
            if (rejection.status() == 500) {
                service.warn(String.valueOf(rejection.getMessage()));
            }
            refuse(rejection);
        } catch (RuntimeException fault) {
            service.logFault(fault);
            refuse(new Rejection(Reason.INTERNAL, "the endpoint picker failed; its log has the cause"));
        }
    }

    private void refuse(Rejection rejection) {
        Api api = Api.UNKNOWN;
        if (state instanceof Open open) {
            api = open.exchange().api();
            open.exchange().onRejected(rejection);
        }
        outbox.add(Replies.refusal(rejection, api));
        outbox.finish();
        close(Status.Code.OK);
    }

    private void close(Status.Code code) {
        if (state instanceof Closed) {
            return;
        }
        if (state instanceof Open open) {
            leave(open);
        }
        state = new Closed();
        heldBack = null;
        buffers.close();
        service.metrics().onClosed(openedAt, code);
    }

    private void startTimer(Duration delay, Step step) {
        timer = service.thisLoop().schedule(() -> attemptAlone(step), delay.toNanos(), TimeUnit.NANOSECONDS);
    }

    private void stopTimer() {
        if (timer != null) {
            timer.cancel(false);
            timer = null;
        }
    }
}
