package io.epp.sim.pod;

import io.epp.datastore.Address;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.netty.buffer.ByteBufUtil;
import io.netty.channel.Channel;
import io.netty.channel.ChannelOption;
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
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.JsonNode;

/** The HTTP response to one request, whole or as server-sent events. */
final class Reply {
    private final Channel channel;
    private final Address endpoint;
    private final String bodyDigest;
    private @Nullable Integer rank;
    private Runnable onDisconnect = () -> {};
    private boolean complete;

    Reply(Channel channel, Address endpoint, String bodyDigest) {
        this.channel = channel;
        this.endpoint = endpoint;
        this.bodyDigest = bodyDigest;
    }

    Address endpoint() {
        return endpoint;
    }

    ByteBufAllocator allocator() {
        return channel.alloc();
    }

    void servedBy(int rankNumber) {
        rank = rankNumber;
    }

    /** Replaces the action given before. */
    void onDisconnect(Runnable action) {
        onDisconnect = action;
    }

    void disconnected() {
        onDisconnect.run();
    }

    /** Runs the task on the connection's loop once the future completes, unless the client has gone by then. */
    @SuppressWarnings("FutureReturnValueIgnored") // A failure goes to the pipeline.
    void after(CompletableFuture<?> future, Runnable task) {
        Runnable ifConnected = () -> {
            if (channel.isActive()) {
                task.run();
            }
        };
        future.thenRunAsync(ifConnected, channel.eventLoop()).exceptionally(cause -> {
            channel.pipeline().fireExceptionCaught(cause);
            return null;
        });
    }

    boolean isComplete() {
        return complete;
    }

    /** False while the client reads more slowly than we write. */
    boolean isWritable() {
        return channel.isWritable();
    }

    void json(JsonNode success) {
        json(HttpResponseStatus.OK, success.toString());
    }

    void json(HttpResponseStatus status, String json) {
        whole(status, "application/json", utf8(json));
    }

    /** Writes the error in the shape of the API at that path. */
    void error(ApiError error, String path) {
        boolean anthropic = path.equals(GenerationApi.MESSAGES.path()) || path.equals(Routes.COUNT_TOKENS);
        json(error.status(), anthropic ? error.toAnthropicJson() : error.toJson());
    }

    void redirect(String location) {
        var response = new DefaultFullHttpResponse(HttpVersion.HTTP_1_1, HttpResponseStatus.TEMPORARY_REDIRECT);
        HttpUtil.setContentLength(response, 0);
        response.headers().set(HttpHeaderNames.LOCATION, location);
        write(withHeaders(response, "text/plain"));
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

    void event(String type, String data) {
        write(new DefaultHttpContent(utf8("event: " + type + "\ndata: " + data + "\n\n")));
    }

    void endEvents(String lastText) {
        write(new DefaultLastHttpContent(utf8(lastText)));
    }

    /** Closes the connection in the middle of the response. */
    @SuppressWarnings("FutureReturnValueIgnored") // Nothing waits for it.
    void cut() {
        channel.close();
    }

    /** The same with a TCP reset, which a socket sends if it may not linger. */
    void reset() {
        channel.config().setOption(ChannelOption.SO_LINGER, 0);
        cut();
    }

    private HttpResponse withHeaders(HttpResponse response, String contentType) {
        response.headers()
                .set(HttpHeaderNames.CONTENT_TYPE, contentType)
                .set(SimulatedPod.ENDPOINT_HEADER, endpoint.toString())
                .set(SimulatedPod.BODY_DIGEST_HEADER, bodyDigest);
        if (rank != null) {
            response.headers().setInt(SimulatedPod.RANK_HEADER, rank);
        }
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
