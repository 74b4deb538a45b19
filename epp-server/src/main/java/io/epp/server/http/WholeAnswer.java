package io.epp.server.http;

import com.google.protobuf.ByteString;
import io.epp.server.body.Pieces;
import io.epp.server.memory.RequestMemory;
import io.epp.server.request.Rejection;
import io.netty.handler.codec.http.DefaultHttpHeaders;
import io.netty.handler.codec.http.HttpHeaders;
import io.netty.handler.codec.http.HttpResponseStatus;

/** Collects a leg's answer, for those that the proxy reads itself. It counts against the memory budget until it is dropped. */
public abstract class WholeAnswer implements Leg.Listener {
    public static final int MAX_BYTES = 16 << 20;

    public int status;
    public boolean isTooLarge;
    public HttpHeaders headers = new DefaultHttpHeaders();

    private final RequestMemory.Hold memory;
    private final int copies;
    private Pieces body = new Pieces();

    /** @param copies how many times its size the answer takes while it is read */
    protected WholeAnswer(Reply reply, int copies) {
        memory = reply.answers();
        this.copies = copies;
    }

    @Override
    public void onHead(HttpResponseStatus received, HttpHeaders receivedHeaders) {
        status = received.code();
        headers = receivedHeaders;
    }

    @Override
    public void onChunk(ByteString chunk) throws Rejection {
        isTooLarge |= body.size() + chunk.size() > MAX_BYTES;
        if (isTooLarge) {
            drop();
        } else {
            Rejection.ifNoRoom(memory, memory.bytes() + (long) copies * chunk.size());
            body.add(chunk);
        }
    }

    public ByteString body() {
        return body.toByteString();
    }

    public void drop() {
        memory.set(Math.max(0, memory.bytes() - (long) copies * body.size()));
        body = new Pieces();
    }

    public boolean succeeded() {
        return status / 100 == 2;
    }
}
