package io.epp.server;

import io.epp.datastore.net.Transport;
import io.epp.testing.RealParts;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandler;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.handler.codec.http.DefaultFullHttpResponse;
import io.netty.handler.codec.http.FullHttpRequest;
import io.netty.handler.codec.http.HttpObjectAggregator;
import io.netty.handler.codec.http.HttpResponseStatus;
import io.netty.handler.codec.http.HttpServerCodec;
import io.netty.handler.codec.http.HttpVersion;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;

/** Many light engines on one thread. Pod P of pool N listens on 127.20.N.P, serves "model-N", and answers with its address. */
@ChannelHandler.Sharable
final class FleetEngines extends SimpleChannelInboundHandler<FullHttpRequest> implements AutoCloseable {
    private static final String PAGE = MockEngine.IDLE
            + "vllm:latency_seconds_bucket{engine=\"0\",le=\"1.0\",model_name=\"some/model\"} 0.0\n".repeat(560);

    final int port = RealParts.freePort();

    private final EventLoopGroup loop = Transport.newLoops("engines", 1);
    private final byte[] page = PAGE.getBytes(StandardCharsets.US_ASCII);

    /** Gives the pod's address. */
    String start(int pool, int pod) {
        String ip = "127.20." + pool + "." + (pod + 1);
        new ServerBootstrap()
                .group(loop)
                .channel(Transport.serverChannel())
                .childHandler(new ChannelInitializer<>() {
                    @Override
                    protected void initChannel(Channel channel) {
                        channel.pipeline()
                                .addLast(new HttpServerCodec(), new HttpObjectAggregator(1 << 20), FleetEngines.this);
                    }
                })
                .bind(ip, port)
                .syncUninterruptibly();
        return ip;
    }

    @Override
    protected void channelRead0(ChannelHandlerContext context, FullHttpRequest request) {
        String ip = ((InetSocketAddress) context.channel().localAddress()).getHostString();
        String json = request.uri().equals("/v1/models")
                ? "{\"data\":[{\"id\":\"model-" + ip.split("\\.")[2] + "\"}]}"
                : "{\"pod\":\"" + ip + "\"}";
        byte[] body = request.uri().equals("/metrics") ? page : json.getBytes(StandardCharsets.US_ASCII);
        var answer =
                new DefaultFullHttpResponse(HttpVersion.HTTP_1_1, HttpResponseStatus.OK, Unpooled.wrappedBuffer(body));
        answer.headers().setInt("content-length", body.length);
        context.writeAndFlush(answer);
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext context, Throwable reset) {
        context.close();
    }

    @Override
    public void close() {
        Transport.shutDown(loop);
    }
}
