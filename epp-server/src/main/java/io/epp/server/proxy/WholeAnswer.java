package io.epp.server.proxy;

import com.google.protobuf.ByteString;
import io.epp.server.routing.Rejection;
import io.netty.handler.codec.http.DefaultHttpHeaders;
import io.netty.handler.codec.http.HttpHeaders;
import io.netty.handler.codec.http.HttpResponseStatus;

/** Collects a leg's answer, for those that the proxy reads itself. */
abstract class WholeAnswer implements Leg.Listener {
    private static final int MAX_BYTES = 16 << 20;

    int status;
    HttpHeaders headers = new DefaultHttpHeaders();
    ByteString body = ByteString.EMPTY;

    @Override
    public void onHead(HttpResponseStatus received, HttpHeaders receivedHeaders) {
        status = received.code();
        headers = receivedHeaders;
    }

    @Override
    public void onChunk(ByteString chunk) throws Rejection {
        body = body.concat(chunk);
        if (body.size() > MAX_BYTES) {
            throw new Rejection(
                    Rejection.Reason.BAD_GATEWAY, "an engine's answer is larger than " + MAX_BYTES + " bytes");
        }
    }

    boolean succeeded() {
        return status / 100 == 2;
    }
}
