package io.epp.sim.load;

import io.epp.datastore.Address;
import io.epp.datastore.net.Transport;
import io.netty.bootstrap.Bootstrap;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.handler.codec.http.DefaultFullHttpRequest;
import io.netty.handler.codec.http.HttpClientCodec;
import io.netty.handler.codec.http.HttpContent;
import io.netty.handler.codec.http.HttpHeaderNames;
import io.netty.handler.codec.http.HttpHeaders;
import io.netty.handler.codec.http.HttpMethod;
import io.netty.handler.codec.http.HttpObject;
import io.netty.handler.codec.http.HttpResponse;
import io.netty.handler.codec.http.HttpVersion;
import io.netty.handler.codec.http.LastHttpContent;
import java.net.ConnectException;

/** One POST on a connection of its own: an answer takes far longer than connecting, so a pool would gain little. */
@SuppressWarnings("FutureReturnValueIgnored") // Whatever fails closes the channel, and that is reported.
final class HttpCall extends SimpleChannelInboundHandler<HttpObject> {
    private final Address address;
    private final ResponseListener listener;
    private boolean ended;

    private HttpCall(Address address, ResponseListener listener) {
        this.address = address;
        this.listener = listener;
    }

    /** Calls the listener on the loop. Running the result closes the connection. */
    static Runnable post(
            EventLoopGroup loop,
            Address address,
            String path,
            HttpHeaders headers,
            byte[] body,
            ResponseListener listener) {
        var request =
                new DefaultFullHttpRequest(HttpVersion.HTTP_1_1, HttpMethod.POST, path, Unpooled.wrappedBuffer(body));
        request.headers()
                .set(headers)
                .set(HttpHeaderNames.HOST, address.toString())
                .setInt(HttpHeaderNames.CONTENT_LENGTH, body.length);
        ChannelFuture connected = new Bootstrap()
                .group(loop)
                .channel(Transport.channel())
                .handler(new ChannelInitializer<>() {
                    @Override
                    protected void initChannel(Channel channel) {
                        channel.pipeline().addLast(new HttpClientCodec(), new HttpCall(address, listener));
                    }
                })
                .connect(address.toSocketAddress());
        connected.addListener(done -> {
            if (done.isSuccess()) {
                connected.channel().writeAndFlush(request);
            } else {
                request.release();
                boolean plain = done.cause() instanceof ConnectException;
                listener.onFailure("cannot connect to " + address + (plain ? "" : ": " + done.cause()));
            }
        });
        return () -> connected.channel().close();
    }

    @Override
    protected void channelRead0(ChannelHandlerContext context, HttpObject part) {
        if (ended) {
            return;
        }
        if (part.decoderResult().isFailure()) {
            fail(context, address + " sent a broken HTTP response");
            return;
        }
        if (part instanceof HttpResponse response) {
            listener.onHeaders(response.status().code(), response.headers());
        }
        if (part instanceof HttpContent chunk) {
            ended = chunk instanceof LastHttpContent;
            listener.onChunk(ByteBufUtil.getBytes(chunk.content()), ended);
        }
        if (ended) {
            context.close();
        }
    }

    @Override
    public void channelInactive(ChannelHandlerContext context) {
        fail(context, address + " closed the connection before the end of the response");
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
        fail(context, "the connection to " + address + " failed: " + cause.getMessage());
    }

    private void fail(ChannelHandlerContext context, String cause) {
        if (!ended) {
            ended = true;
            listener.onFailure(cause);
        }
        context.close();
    }
}
