package io.epp.server.proxy;

import com.google.protobuf.ByteString;
import io.netty.handler.codec.http.DefaultHttpHeaders;
import io.netty.handler.codec.http.HttpHeaders;
import io.netty.handler.codec.http.HttpResponseStatus;

/** Collects a leg's answer, for those that the proxy reads itself. */
abstract class WholeAnswer implements Leg.Listener {
    static final int MAX_BYTES = 16 << 20;

    int status;
    boolean isTooLarge;
    HttpHeaders headers = new DefaultHttpHeaders();
    ByteString body = ByteString.EMPTY;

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

    boolean succeeded() {
        return status / 100 == 2;
    }
}
