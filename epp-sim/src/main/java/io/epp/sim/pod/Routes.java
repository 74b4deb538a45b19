package io.epp.sim.pod;

import static io.netty.handler.codec.http.HttpMethod.GET;
import static io.netty.handler.codec.http.HttpMethod.POST;
import static io.netty.handler.codec.http.HttpResponseStatus.FORBIDDEN;
import static io.netty.handler.codec.http.HttpResponseStatus.METHOD_NOT_ALLOWED;
import static io.netty.handler.codec.http.HttpResponseStatus.NOT_FOUND;
import static io.netty.handler.codec.http.HttpResponseStatus.OK;
import static io.netty.handler.codec.http.HttpResponseStatus.SERVICE_UNAVAILABLE;
import static io.netty.handler.codec.http.HttpResponseStatus.UNAUTHORIZED;

import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import io.netty.handler.codec.http.FullHttpRequest;
import io.netty.handler.codec.http.HttpHeaderNames;
import io.netty.handler.codec.http.HttpMethod;
import io.netty.handler.codec.http.QueryStringDecoder;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import tools.jackson.databind.JsonNode;

/** What one port serves at each path, and to whom. */
final class Routes {
    static final String COUNT_TOKENS = "/v1/messages/count_tokens";

    /** The API key guards only these, so anyone may tokenize, scrape and reset the cache. */
    private static final List<String> GUARDED_PREFIXES = List.of("/v1", "/v2", "/inference", "/cohere");

    private static final String METRICS = "/metrics";
    private static final String BEARER = "Bearer ";
    private static final String RANK_HEADER = "x-data-parallel-rank";

    private interface Handler {
        void serve(FullHttpRequest request, Reply reply) throws ApiError;
    }

    private record Route(HttpMethod method, Handler handler) {}

    private final PodSettings settings;
    private final RankGroup group;
    private final FaultSwitch faults;
    private final MediaEncoder media;
    private final Map<String, Route> byPath = new HashMap<>();

    Routes(
            PodSettings settings,
            RankGroup group,
            FaultSwitch faults,
            MediaEncoder media,
            Supplier<JsonNode> eventSources) {
        this.media = media;
        this.settings = settings;
        this.group = group;
        this.faults = faults;
        for (GenerationApi api : GenerationApi.values()) {
            add(POST, api.path(), (request, reply) -> generate(api, request, reply));
            add(POST, api.path() + "/render", (request, reply) -> reply.json(render(api, request)));
        }
        add(POST, COUNT_TOKENS, (request, reply) -> reply.json(TokenApi.countTokens(body(request), settings)));
        add(POST, "/tokenize", (request, reply) -> reply.json(TokenApi.tokenize(body(request), settings)));
        add(POST, "/reset_prefix_cache", (request, reply) -> reply.json(OK, success(group.resetCaches())));
        add(GET, "/v1/models", (request, reply) -> reply.json(OK, ModelList.of(settings)));
        add(GET, "/kv_event_sources", (request, reply) -> reply.json(eventSources.get()));
        add(GET, "/health", (request, reply) -> health(reply));
        add(GET, METRICS, (request, reply) -> metrics(reply));
        add(POST, FaultRequest.PATH, this::switchFault);
    }

    void serve(FullHttpRequest request, Reply reply) {
        var target = new QueryStringDecoder(request.uri());
        String path = target.rawPath();
        Route route = byPath.get(path);
        try {
            if (hangs(path)) {
                // The copy is on the heap, so it needs no release if the client leaves.
                FullHttpRequest copy = request.replace(Unpooled.wrappedBuffer(ByteBufUtil.getBytes(request.content())));
                faults.hold(reply, () -> serve(copy, reply));
            } else if (!isAuthorized(request, path)) {
                reply.json(UNAUTHORIZED, "{\"error\":\"Unauthorized\"}");
            } else if (route == null) {
                redirectPastSlashes(request, target, reply);
            } else if (!route.method().equals(request.method())) {
                throw new ApiError(METHOD_NOT_ALLOWED, null, "This path takes only " + route.method() + ".");
            } else {
                route.handler().serve(request, reply);
            }
        } catch (ApiError error) {
            reply.error(error, path);
        }
    }

    /** The client has gone. */
    void disconnected(Reply reply) {
        faults.forget(reply);
        reply.disconnected();
    }

    private void add(HttpMethod method, String path, Handler handler) {
        byPath.put(path, new Route(method, handler));
    }

    private boolean hangs(String path) {
        return (faults.current() == Fault.FROZEN && !path.equals(FaultRequest.PATH))
                || (faults.current() == Fault.METRICS_HANG && path.equals(METRICS));
    }

    /** The answer goes first, since the fault may close its connection. */
    @SuppressWarnings("FutureReturnValueIgnored") // Only a closed port takes time to change, and this one is open.
    private void switchFault(FullHttpRequest http, Reply reply) throws ApiError {
        var request = FaultRequest.parse(body(http));
        reply.json(OK, "{\"fault\":\"" + request.fault().label() + "\"}");
        faults.set(request.fault(), request.duration());
    }

    private boolean isAuthorized(FullHttpRequest request, String path) {
        if (settings.apiKey() == null
                || request.method().equals(HttpMethod.OPTIONS)
                || GUARDED_PREFIXES.stream().noneMatch(path::startsWith)) {
            return true;
        }
        String header = request.headers().get(HttpHeaderNames.AUTHORIZATION, "");
        return header.regionMatches(true, 0, BEARER, 0, BEARER.length())
                && header.substring(BEARER.length()).equals(settings.apiKey());
    }

    /** The new location is at the request's {@code Host}, so a proxy that replaces that header is left out. */
    private void redirectPastSlashes(FullHttpRequest request, QueryStringDecoder target, Reply reply) throws ApiError {
        String path = target.rawPath();
        int end = path.length();
        while (path.startsWith("/", end - 1)) {
            end--;
        }
        if (!byPath.containsKey(path.substring(0, end))) {
            throw new ApiError(NOT_FOUND, null, "Nothing is served at " + path + ".");
        }
        String host =
                request.headers().get(HttpHeaderNames.HOST, reply.endpoint().toString());
        String query = target.rawQuery().isEmpty() ? "" : "?" + target.rawQuery();
        reply.redirect("http://" + host + path.substring(0, end) + query);
    }

    private void generate(GenerationApi api, FullHttpRequest http, Reply reply) throws ApiError {
        if (group.isDead()) {
            throw ApiError.engineDead();
        }
        if (faults.current() == Fault.SERVER_ERROR) {
            throw ApiError.simulatedFailure();
        }
        JsonNode body = body(http);
        var asked = GenerationRequest.parse(api, body, settings);
        if (faults.current() == Fault.BUSY) {
            throw ApiError.busy();
        }
        if (namesStoredResponse(api, body)) {
            throw new ApiError(NOT_FOUND, "response_id", "This engine stores no responses.");
        }
        Rank rank = group.choose(api.readsRankHeader() ? http.headers().get(RANK_HEADER) : null);
        Leg leg = settings.connector().legOf(asked, body, reply.endpoint());
        GenerationRequest request = leg.isPrefillOnly() ? asked.limitedToOneToken() : asked;
        reply.servedBy(rank.number());
        var answer = new Answer(
                request, reply, leg, settings.streamInterval(), faults::current, media.encode(body, reply.endpoint()));
        answer.begin();
        reply.onDisconnect(leg::abandon);
        reply.after(
                leg.ready(), () -> onceStepping(reply, () -> reply.onDisconnect(rank.submit(request, leg, answer))));
    }

    private void onceStepping(Reply reply, Runnable task) {
        if (faults.current().stopsSteps()) {
            faults.hold(reply, () -> onceStepping(reply, task));
        } else {
            task.run();
        }
    }

    private JsonNode render(GenerationApi api, FullHttpRequest request) throws ApiError {
        if (!settings.scaleOut()) {
            throw new ApiError(
                    FORBIDDEN,
                    null,
                    "Scale-out endpoints are disabled. Restart vllm serve with --enable-scale-out to enable them.");
        }
        JsonNode body = body(request);
        if (namesStoredResponse(api, body)) {
            throw ApiError.badRequest("previous_response_id", "A stored response cannot be rendered.");
        }
        return TokenApi.render(GenerationRequest.parse(api, body, settings));
    }

    private void health(Reply reply) {
        reply.whole(group.isDead() ? SERVICE_UNAVAILABLE : OK, "text/plain", Unpooled.EMPTY_BUFFER);
    }

    private void metrics(Reply reply) {
        reply.whole(OK, MetricsPage.CONTENT_TYPE, group.metricsPage(reply.allocator()));
    }

    private static String success(boolean succeeded) {
        return "{\"success\":" + succeeded + "}";
    }

    private static boolean namesStoredResponse(GenerationApi api, JsonNode body) {
        return api == GenerationApi.RESPONSES && body.hasNonNull("previous_response_id");
    }

    private static JsonNode body(FullHttpRequest request) throws ApiError {
        return JsonBody.read(request.content());
    }
}
