package io.epp.server.http.disagg;

import com.google.protobuf.ByteString;
import io.epp.datastore.Address;
import io.epp.server.request.Rejection;
import io.netty.handler.codec.http.HttpHeaders;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;

/** What the front and the sidecar each decide about one request. */
public interface Routing {
    void append(ByteString chunk) throws Rejection;

    /** Called once the body is whole. The result completes on the given loop, or fails with a {@link Rejection}. */
    CompletableFuture<Plan> plan(Executor loop) throws Rejection;

    /**
     * Another plan, for when an engine cannot be reached. Null if there is none.
     *
     * @param prefillHasRun whether only the decode leg is still to be sent
     */
    default @Nullable Plan planWithout(Address unreachable, boolean prefillHasRun) throws Rejection {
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
