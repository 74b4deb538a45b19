package io.epp.sim.pod;

import io.epp.datastore.Address;
import io.epp.sim.workload.Api;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.handler.codec.PrematureChannelClosureException;
import io.netty.handler.codec.http.FullHttpRequest;
import io.netty.handler.codec.http.HttpMethod;
import io.netty.handler.codec.http.HttpResponseStatus;
import io.netty.handler.codec.http.QueryStringDecoder;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.time.Instant;
import java.util.HexFormat;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.JsonNodeFactory;

/** The routes of one connection to a rank. */
@SuppressWarnings("FutureReturnValueIgnored") // Nothing waits for a connection to close or a leg to start.
final class ApiHandler extends SimpleChannelInboundHandler<FullHttpRequest> {
    private static final Logger LOG = LoggerFactory.getLogger(ApiHandler.class);

    private final Rank rank;
    private final PodSettings settings;
    private final Address endpoint;
    private @Nullable Reply latestReply;
    private Runnable abortLatest = () -> {};

    ApiHandler(Rank rank, PodSettings settings, Address endpoint) {
        this.rank = rank;
        this.settings = settings;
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
        try {
            route(context, request, reply);
        } catch (ApiError error) {
            reply.json(error.status(), error.toJson());
        }
        if (request.decoderResult().isFailure()) {
            context.close();
        }
    }

    @Override
    public void channelInactive(ChannelHandlerContext context) {
        abortLatest.run();
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
        if (!(cause instanceof IOException || cause instanceof PrematureChannelClosureException)) {
            LOG.warn("Simulated engine {} dropped a connection", endpoint, cause);
        }
        context.close();
    }

    private void route(ChannelHandlerContext context, FullHttpRequest request, Reply reply) throws ApiError {
        if (request.decoderResult().isFailure()) {
            throw ApiError.badRequest(null, "The request is not valid HTTP/1.1.");
        }
        String path = new QueryStringDecoder(request.uri()).rawPath();
        for (Api api : Api.values()) {
            if (api.path().equals(path)) {
                generate(context, api, posted(request), reply);
                return;
            }
            if (path.equals(api.path() + "/render")) {
                var parsed = GenerationRequest.parse(api, posted(request), settings);
                reply.json(HttpResponseStatus.OK, TokenApi.render(parsed).toString());
                return;
            }
        }
        switch (path) {
            case "/tokenize" ->
                reply.json(
                        HttpResponseStatus.OK,
                        TokenApi.tokenize(posted(request), settings).toString());
            case "/reset_prefix_cache" -> {
                requireMethod(request, HttpMethod.POST);
                reply.json(HttpResponseStatus.OK, "{\"success\":" + rank.resetCache() + "}");
            }
            case "/metrics" -> {
                requireMethod(request, HttpMethod.GET);
                reply.whole(HttpResponseStatus.OK, MetricsPage.CONTENT_TYPE, rank.metricsPage(context.alloc()));
            }
            case "/health" -> {
                requireMethod(request, HttpMethod.GET);
                reply.whole(HttpResponseStatus.OK, "text/plain", Unpooled.EMPTY_BUFFER);
            }
            case "/v1/models" -> {
                requireMethod(request, HttpMethod.GET);
                reply.json(HttpResponseStatus.OK, modelList());
            }
            default -> throw new ApiError(HttpResponseStatus.NOT_FOUND, null, "Nothing is served at " + path + ".");
        }
    }

    private void generate(ChannelHandlerContext context, Api api, JsonNode body, Reply reply) throws ApiError {
        var asked = GenerationRequest.parse(api, body, settings);
        Leg leg = settings.connector().legOf(asked, body, endpoint);
        GenerationRequest request = leg.isPrefillOnly() ? asked.limitedToOneToken() : asked;
        if (request.stream()) {
            reply.beginEvents();
        }
        var answer = new Answer(request, reply, settings.streamInterval(), leg.transferParams());
        abortLatest = leg::abandon;
        Runnable submit = () -> {
            if (context.channel().isActive()) {
                abortLatest = rank.submit(request, leg, answer);
            }
        };
        leg.ready().thenRunAsync(submit, context.executor()).exceptionally(cause -> {
            exceptionCaught(context, cause);
            return null;
        });
    }

    private String modelList() {
        var list = JsonNodeFactory.instance.objectNode().put("object", "list");
        var models = list.putArray("data");
        String base = settings.modelNames().get(0);
        for (String name : settings.servedNames()) {
            models.addObject()
                    .put("id", name)
                    .put("object", "model")
                    .put("created", Instant.now().getEpochSecond())
                    .put("owned_by", "vllm")
                    .put("root", base)
                    .put("parent", settings.adapters().contains(name) ? base : null)
                    .put("max_model_len", settings.engineModel().maxRequestTokens());
        }
        return list.toString();
    }

    private static JsonNode posted(FullHttpRequest request) throws ApiError {
        requireMethod(request, HttpMethod.POST);
        return JsonBody.read(request.content());
    }

    private static void requireMethod(FullHttpRequest request, HttpMethod method) throws ApiError {
        if (!request.method().equals(method)) {
            throw new ApiError(HttpResponseStatus.METHOD_NOT_ALLOWED, null, "This path takes only " + method + ".");
        }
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
