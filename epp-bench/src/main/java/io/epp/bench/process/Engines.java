package io.epp.bench.process;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.epp.datastore.net.Transport;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.handler.codec.http.DefaultFullHttpResponse;
import io.netty.handler.codec.http.DefaultHttpContent;
import io.netty.handler.codec.http.DefaultHttpResponse;
import io.netty.handler.codec.http.DefaultLastHttpContent;
import io.netty.handler.codec.http.HttpObject;
import io.netty.handler.codec.http.HttpRequest;
import io.netty.handler.codec.http.HttpResponseStatus;
import io.netty.handler.codec.http.HttpServerCodec;
import io.netty.handler.codec.http.HttpVersion;
import io.netty.handler.codec.http.LastHttpContent;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.LongAdder;
import java.util.stream.Collectors;

/** Endpoints on loopback that serve a full-size vLLM metrics page, and answer a POST with as many tokens as its header asks for. */
public final class Engines implements AutoCloseable {
    static final String TOKENS_HEADER = "x-bench-tokens";

    private final EventLoopGroup loop = Transport.newLoops("engines", 1);
    private final List<Integer> ports = new ArrayList<>();
    private final LongAdder scrapes = new LongAdder();
    private final ByteBuf page;

    /** An idle engine's page shows no requests. */
    Engines(int count, boolean idle) {
        String text = new String(page(), UTF_8);
        page = Unpooled.directBuffer()
                .writeBytes(
                        (idle ? text.replaceAll("(?m)^(vllm:num_requests_.*}) .*$", "$1 0.0") : text).getBytes(UTF_8));
        var server = new ServerBootstrap()
                .group(loop)
                .channel(Transport.serverChannel())
                .childHandler(new ChannelInitializer<>() {
                    @Override
                    protected void initChannel(Channel channel) {
                        channel.pipeline().addLast(new HttpServerCodec(), new Handler());
                    }
                });
        for (int i = 0; i < count; i++) {
            ports.add(((InetSocketAddress) server.bind("127.0.0.1", 0)
                            .syncUninterruptibly()
                            .channel()
                            .localAddress())
                    .getPort());
        }
    }

    /** Generated, with vLLM's names and buckets and invented values. */
    public static byte[] page() {
        try (var in = Objects.requireNonNull(Engines.class.getResourceAsStream("vllm.prom"))) {
            return in.readAllBytes();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    String asFile() {
        return ports.stream()
                .map(port -> "- {name: engine-%d, address: 127.0.0.1, port: \"%d\"}\n".formatted(port, port))
                .collect(Collectors.joining("", "endpoints:\n", ""));
    }

    long scrapes() {
        return scrapes.sum();
    }

    @Override
    public void close() {
        Transport.shutDown(loop);
    }

    private final class Handler extends SimpleChannelInboundHandler<HttpObject> {
        private int tokensLeft;

        @Override
        protected void channelRead0(ChannelHandlerContext context, HttpObject part) {
            if (part instanceof HttpRequest request) {
                tokensLeft = request.headers().getInt(TOKENS_HEADER, 0);
            }
            if (part instanceof LastHttpContent && tokensLeft > 0) {
                var head = new DefaultHttpResponse(HttpVersion.HTTP_1_1, HttpResponseStatus.OK);
                head.headers()
                        .set("content-type", "text/event-stream; charset=utf-8")
                        .set("transfer-encoding", "chunked");
                var unused = context.writeAndFlush(head);
                sendTokenAt(
                        context, System.nanoTime() + ThreadLocalRandom.current().nextLong(Load.TOKEN_GAP.toNanos()));
            } else if (part instanceof LastHttpContent) {
                sendPage(context);
            }
        }

        private void sendTokenAt(ChannelHandlerContext context, long time) {
            var unused = loop.schedule(() -> sendToken(context, time), time - System.nanoTime(), TimeUnit.NANOSECONDS);
        }

        private void sendToken(ChannelHandlerContext context, long time) {
            boolean isLast = --tokensLeft == 0;
            ByteBuf event = Unpooled.wrappedBuffer((isLast ? Messages.LAST : Messages.TOKEN)
                    .getResponseBody()
                    .getBody()
                    .asReadOnlyByteBuffer());
            var unused =
                    context.writeAndFlush(isLast ? new DefaultLastHttpContent(event) : new DefaultHttpContent(event));
            if (!isLast && context.channel().isActive()) {
                sendTokenAt(context, time + Load.TOKEN_GAP.toNanos());
            }
        }

        private void sendPage(ChannelHandlerContext context) {
            var answer =
                    new DefaultFullHttpResponse(HttpVersion.HTTP_1_1, HttpResponseStatus.OK, page.retainedDuplicate());
            answer.headers()
                    .set("content-type", "text/plain; version=0.0.4; charset=utf-8")
                    .set("content-length", page.readableBytes());
            var unused = context.writeAndFlush(answer).addListener(written -> scrapes.add(written.isSuccess() ? 1 : 0));
        }

        @Override
        public void exceptionCaught(ChannelHandlerContext context, Throwable pickerEnded) {
            var unused = context.close();
        }
    }
}
