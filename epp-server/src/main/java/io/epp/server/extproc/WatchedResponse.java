package io.epp.server.extproc;

import com.google.protobuf.Struct;
import io.envoyproxy.envoy.service.ext_proc.v3.HttpBody;
import io.epp.server.metrics.StreamMetrics;
import io.epp.server.request.Exchange;
import io.epp.server.request.Headers;
import io.epp.server.request.LoggedEnd;
import io.netty.util.concurrent.EventExecutor;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * One response in the two-filter set-up. The request's own stream brings its headers, a second stream its chunks up to the first
 * output, and the access log its end. It belongs to the loop of the request's own stream.
 */
final class WatchedResponse {
    /** Envoy logs within 10 ms of closing the stream. A request whose line does not come stays counted for this long. */
    private static final long LOG_WAIT_MILLIS = 500;

    private final ExtProcService service;
    private final Exchange exchange;
    private final EventExecutor loop;
    private final String id;

    /** A JSON body of known length is not streamed, so it costs little to read to its end, where its usage is. */
    private final boolean readsToEnd;

    private boolean hasSeenChunk;
    private boolean hasEnded;
    private @Nullable Future<?> logWait;

    WatchedResponse(ExtProcService service, Exchange exchange, Headers headers) {
        readsToEnd = headers.number("content-length") >= 0
                && headers.get("content-type").toLowerCase(Locale.ROOT).contains("json");
        this.service = service;
        this.exchange = exchange;
        loop = service.thisLoop();
        id = service.watched().add(this);
    }

    /** What the gateway must keep with the request. */
    Struct metadata() {
        return Replies.metadataOf(Map.of(WatchedResponses.NAMESPACE, Map.of(WatchedResponses.KEY, id)));
    }

    /** The other methods must be called on this. */
    EventExecutor loop() {
        return loop;
    }

    /** Says whether the next chunk is wanted too. */
    boolean onChunk(HttpBody chunk) {
        hasSeenChunk = true;
        var unused = exchange.onResponseChunk(chunk.getBody());
        if (chunk.getEndOfStream()) {
            unused = exchange.onResponseEnd(true);
            end();
        }
        return !hasEnded && (readsToEnd || exchange.awaitsFirstOutput());
    }

    void onLogged(LoggedEnd logged) {
        if (hasEnded) {
            return;
        }
        if (!hasSeenChunk && logged.bodyBytes() > 0) {
            service.onUnjoined(StreamMetrics.Unjoined.FIRST_TOKEN);
        }
        exchange.onLogged(logged);
        end();
    }

    /** The request's own stream has closed, which looks the same however the response has ended. */
    void awaitLog() {
        if (exchange.isClosed()) {
            end();
        } else {
            logWait = loop.schedule(this::onNoLog, LOG_WAIT_MILLIS, TimeUnit.MILLISECONDS);
        }
    }

    private void onNoLog() {
        service.onUnjoined(StreamMetrics.Unjoined.ACCESS_LOG);
        var unused = exchange.onResponseEnd(false);
        end();
    }

    private void end() {
        hasEnded = true;
        service.watched().remove(id);
        if (logWait != null) {
            logWait.cancel(false);
        }
    }
}
