package io.epp.server.http.disagg;

import com.google.protobuf.ByteString;
import io.epp.datastore.Address;
import io.epp.server.request.Rejection;
import io.netty.handler.codec.http.HttpHeaders;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** What the front and the sidecar each decide about one request. */
public interface Routing {
    void append(ByteString chunk) throws Rejection;

    /** The body is whole. The result may complete on any thread; then {@link #plan} is called. */
    default CompletableFuture<?> prepare() throws Rejection {
        return CompletableFuture.completedFuture(this);
    }

    Plan plan() throws Rejection;

    /** Null if there is no other. */
    default @Nullable Plan planWithout(Address unreachable) throws Rejection {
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
