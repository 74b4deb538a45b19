package io.epp.sim.pod;

import io.epp.datastore.Address;
import io.netty.buffer.ByteBuf;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.handler.codec.PrematureChannelClosureException;
import io.netty.handler.codec.http.FullHttpRequest;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.HexFormat;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Reads the requests of one connection, and hands each to the routes. */
@SuppressWarnings("FutureReturnValueIgnored") // Nothing waits for a connection to close.
final class ApiHandler extends SimpleChannelInboundHandler<FullHttpRequest> {
    private static final Logger LOG = LoggerFactory.getLogger(ApiHandler.class);

    private final Routes routes;
    private final Address endpoint;
    private @Nullable Reply latestReply;

    ApiHandler(Routes routes, Address endpoint) {
        this.routes = routes;
        this.endpoint = endpoint;
    }

    @Override
    protected void channelRead0(ChannelHandlerContext context, FullHttpRequest request) {
        if (latestReply != null && !latestReply.isComplete()) {
            // A pipelined request, whose response would mix with the one in progress. No gateway sends these.
            context.close();
            return;
        }
        var reply = new Reply(context.channel(), endpoint, sha256(request.content()));
        latestReply = reply;
        if (request.decoderResult().isFailure()) {
            reply.error(ApiError.badRequest(null, "The request is not valid HTTP/1.1."), "");
            context.close();
        } else {
            routes.serve(request, reply);
        }
    }

    @Override
    public void channelInactive(ChannelHandlerContext context) {
        if (latestReply != null) {
            routes.disconnected(latestReply);
        }
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
        if (!(cause instanceof IOException || cause instanceof PrematureChannelClosureException)) {
            LOG.warn("Simulated engine {} dropped a connection", endpoint, cause);
        }
        context.close();
    }

    private static String sha256(ByteBuf body) {
        try {
            var digest = MessageDigest.getInstance("SHA-256");
            for (ByteBuffer part : body.nioBuffers()) {
                digest.update(part);
            }
            return HexFormat.of().formatHex(digest.digest());
        } catch (NoSuchAlgorithmException e) {
            throw new AssertionError("every JDK has SHA-256", e);
        }
    }
}
