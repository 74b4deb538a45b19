package io.epp.server.http.front;

import static java.util.Objects.requireNonNull;

import com.google.protobuf.ByteString;
import io.epp.datastore.Address;
import io.epp.datastore.Datastore;
import io.epp.datastore.Endpoint;
import io.epp.scheduling.api.Placement;
import io.epp.server.http.Call;
import io.epp.server.http.HopHeaders;
import io.epp.server.http.Proxy;
import io.epp.server.http.ProxyEvent;
import io.epp.server.http.Reply;
import io.epp.server.http.Service;
import io.epp.server.http.Target;
import io.epp.server.http.disagg.Forwarder;
import io.epp.server.http.disagg.Plan;
import io.epp.server.http.disagg.Routing;
import io.epp.server.request.Exchange;
import io.epp.server.request.Headers;
import io.epp.server.request.PoolServices;
import io.epp.server.request.Rejection;
import io.epp.server.request.Route;
import io.netty.handler.codec.http.DefaultHttpHeaders;
import io.netty.handler.codec.http.HttpHeaders;
import io.netty.handler.codec.http.HttpRequest;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** The picker's own HTTP port: the request path of ext-proc, with the proxy in the gateway's place. */
public final class Front extends Service {
    private static final int MAX_UNREACHABLE = 8;

    private final Forwarder forwarder;
    private final Proxy proxy;
    private final PoolServices services;
    private final Datastore datastore;
    private final BooleanSupplier ready;

    public Front(Forwarder forwarder, PoolServices services, Datastore datastore, BooleanSupplier ready) {
        this.forwarder = forwarder;
        proxy = forwarder.proxy();
        this.services = services;
        this.datastore = datastore;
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
            return new ModelList(
                    proxy, request, headers, reply, datastore.snapshot().endpoints());
        }
        Exchange exchange = services.begin(view);
        try {
            exchange.checkDeclaredLength();
        } catch (Rejection rejection) {
            exchange.onRejected(rejection);
            throw rejection;
        }
        return forwarder.forward(request, reply, new Picking(request, view, exchange));
    }

    private void answerHealth(Reply reply) throws Rejection {
        if (!ready.getAsBoolean() || datastore.snapshot().endpoints().isEmpty()) {
            throw new Rejection(Rejection.Reason.NO_ENDPOINTS, "the picker is not ready, or its pool is empty");
        }
        reply.whole(200, new DefaultHttpHeaders(), ByteString.EMPTY);
    }

    private final class Picking implements Routing {
        private final HttpRequest request;
        private final Headers view;
        private final Exchange exchange;
        private final Set<Address> unreachable = new HashSet<>();
        private @Nullable Placement placement;
        private int engineStatus;

        Picking(HttpRequest request, Headers view, Exchange exchange) {
            this.request = request;
            this.view = view;
            this.exchange = exchange;
        }

        @Override
        public void append(ByteString chunk) throws Rejection {
            exchange.appendBody(chunk);
        }

        @Override
        public CompletableFuture<Plan> plan(Executor loop) {
            CompletableFuture<Route> route = exchange.route(true, null, false, loop);
            if (exchange.droppedFields()) {
                proxy.events().add(ProxyEvent.FIELDS_DROPPED);
            }
            return route.thenApply(this::planOf);
        }

        private Plan planOf(Route route) {
            Placement placed = route.placement();
            placement = placed;
            HttpHeaders headers = HopHeaders.forEngines(request.headers(), view, exchange.requestId());
            route.setHeaders().forEach(headers::set);
            // The legs are run here, so nothing further on is to be steered.
            new Headers(route.setHeaders()).toRemove().forEach(headers::remove);
            route.removeHeaders().forEach(headers::remove);
            Endpoint prefill = placed.prefill();
            return new Plan(
                    exchange.api(),
                    Target.of(placed.destinations().get(0)),
                    prefill == null ? null : Target.of(prefill),
                    headers,
                    exchange.body());
        }

        @Override
        public @Nullable Plan planWithout(Address address, boolean prefillHasRun) throws Rejection {
            unreachable.add(address);
            exchange.onUnreachable(address);
            boolean hasOther = datastore.snapshot().endpoints().stream().anyMatch(this::isUntried);
            if (!hasOther || unreachable.size() >= MAX_UNREACHABLE) {
                return null;
            }
            Route other = exchange.reroute(this::isUntried, prefillHasRun);
            if (other == null) {
                throw new Rejection(
                        Rejection.Reason.UNREACHABLE,
                        "cannot connect to the engine at " + address + ", and no other can take its place");
            }
            return planOf(other);
        }

        private boolean isUntried(Endpoint endpoint) {
            return !unreachable.contains(endpoint.address());
        }

        @Override
        public void releaseBody() {
            exchange.releaseBody();
        }

        @Override
        public boolean onResponseHead(int status, HttpHeaders headers) {
            engineStatus = status;
            Placement placed = requireNonNull(placement);
            headers.set("x-epp-endpoint", placed.destinations().get(0).address().toString());
            if (placed.prefill() != null) {
                headers.set("x-epp-prefill-endpoint", placed.prefill().address().toString());
            }
            exchange.addedResponseHeaders().forEach(headers::set);
            return exchange.onResponseHeaders(HopHeaders.viewOf(headers, Map.of(":status", Integer.toString(status))));
        }

        @Override
        public ByteString onResponseChunk(ByteString chunk) {
            return exchange.onResponseChunk(chunk);
        }

        @Override
        public ByteString onResponseEnd() {
            settle();
            return exchange.onResponseEnd();
        }

        @Override
        public void onRejected(Rejection rejection) {
            if (rejection.isEngineFault()) {
                exchange.onOutcome(rejection.status());
            }
            exchange.onRejected(rejection);
        }

        @Override
        public void close() {
            settle();
            exchange.close();
        }

        /** Not at the head, since an engine can say 200 and then break off. */
        private void settle() {
            if (engineStatus != 0) {
                exchange.onOutcome(engineStatus);
            }
        }
    }
}
