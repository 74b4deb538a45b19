package io.epp.server.body.response;

import com.google.protobuf.ByteString;
import io.epp.scheduling.api.Usage;
import org.jspecify.annotations.Nullable;

/** Reads the token usage of one response as its chunks pass, in constant memory. For one thread; never throws. */
public interface UsageReader {
    /**
     * An empty string stands for an absent header.
     *
     * @param streamRequested decides the format only if the content type names neither JSON nor an event stream
     */
    static UsageReader of(String contentType, String contentEncoding, boolean streamRequested) {
        return new ResponseUsageReader(contentType, contentEncoding, streamRequested);
    }

    /** Takes the next bytes of the body, split anywhere. Does nothing after {@link #finish}. */
    void accept(ByteString chunk);

    /**
     * Frees native memory. Call it however the response ends; calling it again is harmless.
     *
     * @return the counts of the usage objects that arrived whole; null if there were none, or if it {@link #failed}
     */
    @Nullable
    Usage finish();

    /** The id of a JSON answer, or of the response that a stream's events carry; empty until it has been seen. */
    String responseId();

    /** How the stream has ended so far; null if the response is no event stream, or if it {@link #failed}. */
    @Nullable
    StreamEnd streamEnd();

    /** Whether it gave up: the encoding is unknown, or the gzip data is corrupt or inflates out of all proportion. */
    boolean failed();
}
