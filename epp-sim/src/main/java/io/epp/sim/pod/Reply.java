package io.epp.sim.pod;

import io.epp.datastore.Address;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.channel.Channel;
import io.netty.handler.codec.http.DefaultFullHttpResponse;
import io.netty.handler.codec.http.DefaultHttpContent;
import io.netty.handler.codec.http.DefaultHttpResponse;
import io.netty.handler.codec.http.DefaultLastHttpContent;
import io.netty.handler.codec.http.HttpHeaderNames;
import io.netty.handler.codec.http.HttpResponse;
import io.netty.handler.codec.http.HttpResponseStatus;
import io.netty.handler.codec.http.HttpUtil;
import io.netty.handler.codec.http.HttpVersion;
import io.netty.handler.codec.http.LastHttpContent;

/** The HTTP response to one request, whole or as server-sent events. */
final class Reply {
    private final Channel channel;
    private final Address endpoint;
    private final String bodyDigest;
    private boolean complete;

    Reply(Channel channel, Address endpoint, String bodyDigest) {
        this.channel = channel;
        this.endpoint = endpoint;
        this.bodyDigest = bodyDigest;
    }

    boolean isComplete() {
        return complete;
    }

    /** False while the client reads more slowly than we write. */
    boolean isWritable() {
        return channel.isWritable();
    }

    void json(HttpResponseStatus status, String json) {
        whole(status, "application/json", utf8(json));
    }

    void whole(HttpResponseStatus status, String contentType, ByteBuf body) {
        var response = new DefaultFullHttpResponse(HttpVersion.HTTP_1_1, status, body);
        HttpUtil.setContentLength(response, body.readableBytes());
        write(withHeaders(response, contentType));
    }

    void beginEvents() {
        var response = new DefaultHttpResponse(HttpVersion.HTTP_1_1, HttpResponseStatus.OK);
        HttpUtil.setTransferEncodingChunked(response, true);
        write(withHeaders(response, "text/event-stream; charset=utf-8"));
    }

    void event(String data) {
        write(new DefaultHttpContent(utf8("data: " + data + "\n\n")));
    }

    void endEvents() {
        write(new DefaultLastHttpContent(utf8("data: [DONE]\n\n")));
    }

    private HttpResponse withHeaders(HttpResponse response, String contentType) {
        response.headers()
                .set(HttpHeaderNames.CONTENT_TYPE, contentType)
                .set(SimulatedPod.ENDPOINT_HEADER, endpoint.toString())
                .set(SimulatedPod.BODY_DIGEST_HEADER, bodyDigest);
        return response;
    }

    private ByteBuf utf8(String text) {
        return ByteBufUtil.writeUtf8(channel.alloc(), text);
    }

    @SuppressWarnings("FutureReturnValueIgnored") // A failed write closes the channel, which aborts the request.
    private void write(Object part) {
        complete = part instanceof LastHttpContent;
        channel.writeAndFlush(part);
    }
}
