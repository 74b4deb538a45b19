package io.epp.server.extproc;

import com.google.protobuf.ByteString;
import io.envoyproxy.envoy.service.ext_proc.v3.CommonResponse;
import io.envoyproxy.envoy.service.ext_proc.v3.HeaderMutation;
import io.envoyproxy.envoy.service.ext_proc.v3.HttpBody;
import io.epp.server.request.Exchange;
import io.epp.server.request.Headers;
import io.epp.server.request.Rejection;
import io.epp.server.request.Route;
import io.epp.server.request.SubsetHint;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;

/**
 * The request's half of a stream.
 *
 * <pre>
 *            no body
 * headers ---------------------------------------------------------- pick --> DONE
 *    | body is of no use, or cannot be seen in time                             ^
 *    +--------------------------- pick --> RELAYING -- end flag or trailers ----+
 *    |                                        ^ the gateway's buffer is full    |
 *    +--> COLLECTING ------------ pick -------+---- end flag or trailers -------+
 * </pre>
 *
 * A pick that must wait, for tokens or for admission, pauses the whole stream.
 */
final class RequestSide {
    private enum State {
        COLLECTING,
        RELAYING,
        DONE
    }

    /** Takes a route once it is known. */
    interface RouteStep {
        void run(Route route) throws Rejection;
    }

    /** The stream's part in a wait. */
    interface Waiter {
        Executor loop();

        /** Runs the step on the stream's loop once the route is known, and takes no message until then. */
        void resumeWith(CompletableFuture<Route> route, boolean moreMayCome, RouteStep step) throws Rejection;
    }

    private final Protocol protocol;
    private final Waiter waiter;
    private final ExtProcSettings settings;
    private final Exchange exchange;
    private final Outbox outbox;
    private State state = State.COLLECTING;
    private HeaderMutation.@Nullable Builder headerChanges;
    private @Nullable SubsetHint subset;
    private int unansweredChunks;

    RequestSide(Protocol protocol, ExtProcSettings settings, Exchange exchange, Outbox outbox, Waiter waiter) {
        this.waiter = waiter;
        this.settings = settings;
        this.protocol = protocol;
        this.exchange = exchange;
        this.outbox = outbox;
    }

    boolean isCollecting() {
        return state == State.COLLECTING;
    }

    boolean isDone() {
        return state == State.DONE;
    }

    void restrictTo(@Nullable SubsetHint hint) {
        if (hint != null && settings.honoursSubset()) {
            subset = hint;
        }
    }

    void onHeaders(Headers headers, boolean endOfStream) throws Rejection {
        boolean hasId = !headers.get(Headers.REQUEST_ID).isEmpty();
        headerChanges = Replies.mutation(
                hasId ? Map.of() : Map.of(Headers.REQUEST_ID, exchange.requestId()), headers.toRemove());
        if (endOfStream || !exchange.wantsBody() || !protocol.showsBodyBeforePick()) {
            state = endOfStream ? State.DONE : State.RELAYING;
            waiter.resumeWith(route(endOfStream), !endOfStream && protocol.streamsWhileWaiting(), route -> {
                var answer = CommonResponse.newBuilder().setHeaderMutation(takeHeaderChanges());
                outbox.add(Replies.destination(route, answer, false, settings));
                exchange.releaseBody();
                if (endOfStream) {
                    exchange.onSent();
                }
            });
            return;
        }
        exchange.checkDeclaredLength();
        if (protocol.request() == BodyMode.BUFFERED) {

            outbox.add(Replies.requestHeaders(takeHeaderChanges()));
        }
    }

    void onBody(HttpBody chunk) throws Rejection {
        boolean end = chunk.getEndOfStream();
        if (state == State.COLLECTING) {
            exchange.body().append(chunk.getBody());
            unansweredChunks++;
            // A buffered body that is followed by trailers has no end flag.
            if (end || protocol.request() == BodyMode.BUFFERED) {
                stopCollecting(end || !protocol.bodyMayBePartial(), end, false);
            }
        } else if (protocol.request() != BodyMode.DUPLEX) {
            outbox.add(Replies.REQUEST_BODY_UNCHANGED);
        } else if (state == State.RELAYING) {
            Replies.streamBack(chunk.getBody(), end, Replies::requestBody, outbox::add);
        }
        if (end) {
            state = State.DONE;
            exchange.onSent();
        }
    }

    void onTrailers() throws Rejection {
        if (state == State.COLLECTING) {
            if (protocol.request() == BodyMode.BUFFERED) {
                throw new Rejection(Rejection.Reason.BAD_REQUEST, "the request has trailers but no body");
            }
            stopCollecting(true, false, true);
        } else {
            outbox.add(Replies.REQUEST_TRAILERS_UNCHANGED);
        }
        state = State.DONE;
    }

    /** A streaming gateway stops reading when its unanswered chunks fill its buffer; more waiting would never end. */
    void onStreamedBodyStalled() throws Rejection {
        stopCollecting(false, false, false);
    }

    private void stopCollecting(boolean bodyIsWhole, boolean endOfStream, boolean trailersCame) throws Rejection {
        state = State.RELAYING;
        waiter.resumeWith(route(bodyIsWhole), !bodyIsWhole && protocol.streamsWhileWaiting(), route -> {
            answerWithBody(route, endOfStream);
            if (bodyIsWhole) {
                exchange.onSent();
            }
            if (trailersCame) {
                outbox.add(Replies.REQUEST_TRAILERS_UNCHANGED);
            }
        });
    }

    private void answerWithBody(Route route, boolean endOfStream) {
        ByteString body = exchange.body().content();
        BodyMode mode = protocol.request();
        var answer = CommonResponse.newBuilder().setHeaderMutation(takeHeaderChanges());
        if (mode == BodyMode.BUFFERED && route.bodyChanged()) {
            answer.getBodyMutationBuilder().setBody(body);
        }
        if (answer.hasBodyMutation() || (mode == BodyMode.DUPLEX && endOfStream)) {
            answer.getHeaderMutationBuilder()
                    .addSetHeaders(Replies.header("content-length", Integer.toString(body.size())));
        } else if (route.bodyChanged()) {
            answer.getHeaderMutationBuilder().addRemoveHeaders("content-length");
        }
        outbox.add(Replies.destination(route, answer, mode == BodyMode.BUFFERED, settings));
        if (mode == BodyMode.DUPLEX && (endOfStream || !body.isEmpty())) {
            Replies.streamBack(body, endOfStream, Replies::requestBody, outbox::add);
        }
        for (int i = 0; mode == BodyMode.STREAMED && i < unansweredChunks; i++) {
            outbox.add(
                    route.bodyChanged()
                            ? Replies.requestBody(Replies.replacing(i == 0 ? body : ByteString.EMPTY))
                            : Replies.REQUEST_BODY_UNCHANGED);
        }
        outbox.whenEmpty(exchange::releaseBody);
    }

    private CompletableFuture<Route> route(boolean bodyIsWhole) {
        return exchange.route(bodyIsWhole, subset, settings.emitsScores(), waiter.loop());
    }

    private HeaderMutation.Builder takeHeaderChanges() {
        HeaderMutation.Builder changes = headerChanges;
        headerChanges = null;
        return changes != null ? changes : HeaderMutation.newBuilder();
    }
}
