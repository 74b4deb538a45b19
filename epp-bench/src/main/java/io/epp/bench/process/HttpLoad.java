package io.epp.bench.process;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.epp.datastore.net.Transport;
import io.netty.bootstrap.Bootstrap;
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
import io.netty.handler.codec.http.HttpMethod;
import io.netty.handler.codec.http.HttpVersion;
import io.netty.handler.codec.http.LastHttpContent;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Clients that send requests to Envoy at a fixed rate until closed, and check that every byte of each answer arrives. */
@SuppressWarnings("FutureReturnValueIgnored") // A failure shows as an answer that is too short.
final class HttpLoad implements AutoCloseable {
    private final EventLoopGroup loop = Transport.newLoops("clients", 1);
    private final LongAdder ended = new LongAdder();
    private volatile @Nullable String failure;

    HttpLoad(Supplier<Script> scripts, double perSecond) {
        loop.scheduleAtFixedRate(() -> begin(scripts.get()), 0, (long) (1e9 / perSecond), NANOSECONDS);
    }

    /** The answers that have ended since the last call. It throws if any has failed. */
    long takeEnded() {
        if (failure != null) {
            throw new IllegalStateException(failure);
        }
        return ended.sumThenReset();
    }

    private void begin(Script script) {
        ChannelFuture connecting = new Bootstrap()
                .group(loop)
                .channel(Transport.channel())
                .handler(new ChannelInitializer<>() {
                    @Override
                    protected void initChannel(Channel channel) {
                        channel.pipeline().addLast(new HttpClientCodec(), new Answer(script));
                    }
                })
                .connect("127.0.0.1", EnvoyProcess.PORT);
        var request = new DefaultFullHttpRequest(
                HttpVersion.HTTP_1_1, HttpMethod.POST, "/v1/chat/completions", Unpooled.wrappedBuffer(script.body()));
        request.headers()
                .set("host", "gateway")
                .set("content-type", "application/json")
                .set("content-length", script.body().length)
                .set(Engines.TOKENS_HEADER, script.chunks());
        connecting.addListener(connected -> connecting.channel().writeAndFlush(request));
    }

    @Override
    public void close() {
        Transport.shutDown(loop);
    }

    private final class Answer extends SimpleChannelInboundHandler<HttpContent> {
        private long missing;

        Answer(Script script) {
            missing = (long) (script.chunks() - 1)
                            * Messages.TOKEN.getResponseBody().getBody().size()
                    + Messages.LAST.getResponseBody().getBody().size();
        }

        @Override
        protected void channelRead0(ChannelHandlerContext context, HttpContent content) {
            missing -= content.content().readableBytes();
            if (content instanceof LastHttpContent) {
                context.close();
            }
        }

        @Override
        public void channelUnregistered(ChannelHandlerContext context) {
            if (missing == 0) {
                ended.increment();
            } else {
                failure = "an answer came " + missing + " bytes short";
            }
        }
    }
}
