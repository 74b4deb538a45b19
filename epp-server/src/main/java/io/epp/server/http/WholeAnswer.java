package io.epp.server.http;

import com.google.protobuf.ByteString;
import io.netty.handler.codec.http.DefaultHttpHeaders;
import io.netty.handler.codec.http.HttpHeaders;
import io.netty.handler.codec.http.HttpResponseStatus;

/** Collects a leg's answer, for those that the proxy reads itself. */
public abstract class WholeAnswer implements Leg.Listener {
    public static final int MAX_BYTES = 16 << 20;

    public int status;
    public boolean isTooLarge;
    public HttpHeaders headers = new DefaultHttpHeaders();
    public ByteString body = ByteString.EMPTY;

    @Override
    public void onHead(HttpResponseStatus received, HttpHeaders receivedHeaders) {
        status = received.code();
        headers = receivedHeaders;
    }

    @Override
    public void onChunk(ByteString chunk) {
        isTooLarge |= body.size() + chunk.size() > MAX_BYTES;
        body = isTooLarge ? ByteString.EMPTY : body.concat(chunk);
    }

    public boolean succeeded() {
        return status / 100 == 2;
    }
}
