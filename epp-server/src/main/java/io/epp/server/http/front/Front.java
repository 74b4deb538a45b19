package io.epp.server.http.front;

import com.google.protobuf.ByteString;
import io.epp.datastore.Datastore;
import io.epp.server.http.Call;
import io.epp.server.http.HopHeaders;
import io.epp.server.http.Proxy;
import io.epp.server.http.Reply;
import io.epp.server.http.Service;
import io.epp.server.http.disagg.Forwarder;
import io.epp.server.request.Exchange;
import io.epp.server.request.Headers;
import io.epp.server.request.PoolServices;
import io.epp.server.request.Rejection;
import io.netty.handler.codec.http.DefaultHttpHeaders;
import io.netty.handler.codec.http.HttpHeaders;
import io.netty.handler.codec.http.HttpRequest;
import java.util.function.BooleanSupplier;

/** The picker's own HTTP port: the request path of ext-proc, with the proxy in the gateway's place. */
public final class Front extends Service {

    private final Forwarder forwarder;
    private final Proxy proxy;
    private final PoolServices services;
    private final Datastore datastore;
    private final BooleanSupplier ready;
    private final RetryBudget retries;

    public Front(Forwarder forwarder, PoolServices services, Datastore datastore, BooleanSupplier ready) {
        this.forwarder = forwarder;
        proxy = forwarder.proxy();
        this.services = services;
        this.datastore = datastore;
        this.ready = ready;
        retries = new RetryBudget(services.clock());
    }

    @Override
    protected Call begin(HttpRequest request, Reply reply) throws Rejection {
        Headers view = HopHeaders.viewOf(request);
        if (isGet(request, "/health")) {
            return () -> answerHealth(reply);
        }
        if (isGet(request, "/v1/models")) {
            HttpHeaders headers = HopHeaders.forEngines(request.headers(), view, Exchange.requestIdOf(view));
            return new ModelList(
                    proxy, request, headers, reply, datastore.snapshot().endpoints());
        }
        Exchange exchange = services.begin(view);
        try {
            exchange.takePlace();
            exchange.checkDeclaredLength();
        } catch (Rejection rejection) {
            exchange.onRejected(rejection);
            throw rejection;
        }
        retries.onRequest(proxy.openRequests());
        return forwarder.forward(request, reply, new Picking(request, view, exchange, proxy, datastore, retries));
    }

    private void answerHealth(Reply reply) throws Rejection {
        if (!ready.getAsBoolean() || datastore.snapshot().endpoints().isEmpty()) {
            throw new Rejection(Rejection.Reason.NO_ENDPOINTS, "the picker is not ready, or its pool is empty");
        }
        reply.whole(200, new DefaultHttpHeaders(), ByteString.EMPTY);
    }
}
