package io.epp.server.http.front;

import com.google.common.collect.MapMaker;
import com.google.protobuf.ByteString;
import io.epp.server.http.Call;
import io.epp.server.http.HopHeaders;
import io.epp.server.http.Proxy;
import io.epp.server.http.Reply;
import io.epp.server.http.Service;
import io.epp.server.http.Target;
import io.epp.server.http.disagg.Forwarder;
import io.epp.server.request.Entrance;
import io.epp.server.request.Exchange;
import io.epp.server.request.Headers;
import io.epp.server.request.PoolServices;
import io.epp.server.request.Rejection;
import io.netty.handler.codec.http.DefaultHttpHeaders;
import io.netty.handler.codec.http.HttpHeaders;
import io.netty.handler.codec.http.HttpRequest;
import java.util.List;
import java.util.Map;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;

/** The picker's own HTTP port: the request path of ext-proc, with the proxy in the gateway's place. */
public final class Front extends Service {

    private final Forwarder forwarder;
    private final Proxy proxy;
    private final Entrance entrance;
    private final Supplier<List<Target>> endpoints;
    private final BooleanSupplier ready;

    /** Each pool has its own, so that one's failures cannot use up another's retries. */
    private final Map<PoolServices, RetryBudget> retries =
            new MapMaker().weakKeys().makeMap();

    /** The endpoints are the serving ports of every pool. */
    public Front(Forwarder forwarder, Entrance entrance, Supplier<List<Target>> endpoints, BooleanSupplier ready) {
        this.forwarder = forwarder;
        proxy = forwarder.proxy();
        this.entrance = entrance;
        this.endpoints = endpoints;
        this.ready = ready;
    }

    @Override
    protected Call begin(HttpRequest request, Reply reply) throws Rejection {
        Headers view = HopHeaders.viewOf(request);
        if (isGet(request, "/health")) {
            return () -> answerHealth(reply);
        }
        if (isGet(request, "/v1/models")) {
            HttpHeaders headers = HopHeaders.forEngines(request.headers(), view, Exchange.requestIdOf(view));
            return new ModelList(proxy, request, headers, reply, endpoints.get());
        }
        Exchange exchange = entrance.begin(view);
        exchange.whenEvicted(rejection -> reply.attempt(() -> {
            throw rejection;
        }));
        try {
            exchange.takePlace();
            exchange.checkDeclaredLength();
        } catch (Rejection rejection) {
            exchange.onRejected(rejection);
            throw rejection;
        }

        return forwarder.forward(
                request,
                reply,
                new Picking(
                        request,
                        view,
                        exchange,
                        proxy,
                        pool -> retries.computeIfAbsent(pool, first -> new RetryBudget(entrance.clock()))));
    }

    private void answerHealth(Reply reply) throws Rejection {
        if (!ready.getAsBoolean() || endpoints.get().isEmpty()) {
            throw new Rejection(Rejection.Reason.NO_ENDPOINTS, "the picker is not ready, or its pool is empty");
        }
        reply.whole(200, new DefaultHttpHeaders(), ByteString.EMPTY);
    }
}
