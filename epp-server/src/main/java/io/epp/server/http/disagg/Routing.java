package io.epp.server.http.disagg;

import com.google.protobuf.ByteString;
import io.epp.datastore.Address;
import io.epp.datastore.Health.Outcome;
import io.epp.server.request.HeldBody;
import io.epp.server.request.PrefillReport;
import io.epp.server.request.Rejection;
import io.netty.handler.codec.http.HttpHeaders;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** What the front and the sidecar each decide about one request. */
public interface Routing {
    /** It takes the chunks as they come, and after the plan it is what the engines are sent. */
    HeldBody body();

    /** Called once the body is whole. The result completes on the given loop, or fails with a {@link Rejection}. */
    CompletableFuture<Plan> plan(Executor loop) throws Rejection;

    /** How the prefill leg has gone. It may be told again, with more. */
    void onPrefill(PrefillReport report);

    /** The endpoint that should answer has failed. */
    default void onDecodeFailed(Outcome outcome) {}

    /** That endpoint has answered 404. Says whether another may have what it lacks. */
    default boolean onNotFound() {
        return false;
    }

    /** Whether another plan could still follow once the legs are sent, so that the body is worth keeping. */
    default boolean mayRetry() {
        return false;
    }

    /** Whether the request may be run again after an engine has begun on it. */
    default boolean isRepeatable() {
        return false;
    }

    /** The listener hears, on any thread, of an engine that has stalled while the present plan waits on it. */
    default void whenStuck(Consumer<Address> listener) {}

    /**
     * Another plan, for when that engine has failed in that way. Null if there is none, or if none is allowed.
     *
     * @param keepsPrefill whether only the decode leg is still to be sent
     */
    default @Nullable Plan planWithout(Address failed, Outcome outcome, boolean keepsPrefill) {
        return null;
    }

    /** No plan will be asked for again. */
    void releaseBody();

    /** May add headers. Says whether the body's length may change. */
    default boolean onResponseHead(int status, HttpHeaders headers) {
        return false;
    }

    /** Gives the bytes to pass on. */
    default ByteString onResponseChunk(ByteString chunk) {
        return chunk;
    }

    /** Gives any bytes that are still to be passed on. */
    default ByteString onResponseEnd() {
        return ByteString.EMPTY;
    }

    default void onRejected(Rejection rejection) {}

    void close();
}
