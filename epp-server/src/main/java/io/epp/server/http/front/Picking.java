package io.epp.server.http.front;

import static java.util.Objects.requireNonNull;

import com.google.protobuf.ByteString;
import io.epp.datastore.Address;
import io.epp.datastore.Endpoint;
import io.epp.datastore.Health.Outcome;
import io.epp.scheduling.api.Placement;
import io.epp.scheduling.plugins.profile.Roles;
import io.epp.server.http.HopHeaders;
import io.epp.server.http.Proxy;
import io.epp.server.http.ProxyEvent;
import io.epp.server.http.Target;
import io.epp.server.http.disagg.Plan;
import io.epp.server.http.disagg.Routing;
import io.epp.server.request.Exchange;
import io.epp.server.request.GatewayReport;
import io.epp.server.request.Headers;
import io.epp.server.request.HeldBody;
import io.epp.server.request.PoolServices;
import io.epp.server.request.PrefillReport;
import io.epp.server.request.Rejection;
import io.epp.server.request.Route;
import io.epp.server.tls.ClientTls;
import io.netty.handler.codec.http.HttpHeaders;
import io.netty.handler.codec.http.HttpRequest;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** Plans one request of the front by picking for it, and picks again when an engine fails it. */
final class Picking implements Routing {
    private static final int MAX_ATTEMPTS = 8;

    /** A request that brings engines down must not be taken round the pool. After a reset or a stall it gets one run fewer. */
    private static final int MAX_RUNS = 3;

    private final HttpRequest request;
    private final Headers view;
    private final Exchange exchange;
    private final Proxy proxy;

    private final Function<PoolServices, RetryBudget> budgets;
    private final Set<Address> tried = new HashSet<>();
    private @Nullable Placement placement;

    private int runs;
    private boolean hasHarmed;

    Picking(
            HttpRequest request,
            Headers view,
            Exchange exchange,
            Proxy proxy,
            Function<PoolServices, RetryBudget> budgets) {
        this.request = request;
        this.view = view;
        this.exchange = exchange;
        this.proxy = proxy;

        this.budgets = budgets;
    }

    @Override
    public HeldBody body() {
        return exchange.body();
    }

    @Override
    public CompletableFuture<Plan> plan(Executor loop) {
        return exchange.route(true, null, false, loop).thenApply(route -> {
            budget().onRequest(proxy.openRequests());
            if (exchange.droppedFields()) {
                proxy.events().add(ProxyEvent.FIELDS_DROPPED);
            }
            return planOf(route);
        });
    }

    private Plan planOf(Route route) {
        Placement placed = route.placement();
        placement = placed;
        exchange.onSent();
        HttpHeaders headers = HopHeaders.forEngines(request.headers(), view, exchange.requestId());
        route.setHeaders().forEach(headers::set);
        // The legs are run here, so nothing further on is to be steered.
        new Headers(route.setHeaders()).toRemove().forEach(headers::remove);
        route.removeHeaders().forEach(headers::remove);
        Endpoint prefill = placed.prefill();
        ClientTls tls = exchange.pool().access().get().tls();
        String named = route.setHeaders().get(Headers.KV_SOURCE);
        Target source = named == null
                ? null
                : exchange.pool().scheduler().pool().endpoints().stream()
                        .filter(peer -> peer.address().toString().equals(named))
                        .findFirst()
                        .map(peer -> Target.of(peer, tls))
                        .orElse(null);
        return new Plan(
                exchange.api(),
                Target.of(placed.destinations().get(0), tls),
                prefill == null ? null : Target.of(prefill, tls),
                placed.encoders().stream()
                        .map(encoder -> Target.of(encoder, tls))
                        .toList(),
                source,
                headers);
    }

    @Override
    public void onPrefill(PrefillReport report) {
        exchange.onPrefill(report);
    }

    @Override
    public void onDecodeFailed(Outcome outcome) {
        exchange.onFailure(outcome);
    }

    @Override
    public boolean onNotFound() {
        return exchange.onNotFound();
    }

    private RetryBudget budget() {
        return budgets.apply(exchange.pool());
    }

    @Override
    public boolean mayRetry() {
        return exchange.pool().scheduler().pool().endpoints().size() > tried.size() + 1 && exchange.mayKeepBody();
    }

    @Override
    public boolean isRepeatable() {
        return exchange.handling().isRepeatable() && runs + 1 < (hasHarmed ? MAX_RUNS - 1 : MAX_RUNS);
    }

    @Override
    public void whenStuck(Consumer<Address> listener) {
        exchange.whenStuck(endpoint -> listener.accept(endpoint.address()));
    }

    /** A request that no engine received costs no budget, and may try even a failing one. */
    @Override
    public @Nullable Plan planWithout(Address failed, Outcome outcome, boolean keepsPrefill) {
        boolean wasReceived = outcome != Outcome.UNREACHABLE;
        boolean mayHaveRun = wasReceived && outcome != Outcome.BUSY;
        tried.add(failed);
        Predicate<Endpoint> fits = other -> !tried.contains(other.address())
                && !(wasReceived && other.health().isFailing());
        if (tried.size() >= MAX_ATTEMPTS
                || (wasReceived && exchange.handling().needsStoredState())
                || (mayHaveRun && !isRepeatable())
                || !canServe(fits)) {
            return null;
        }
        if (wasReceived && !budget().spend()) {
            proxy.report(
                    ProxyEvent.RETRY_DENIED,
                    "too many requests need a retry, so some are left with their first engine");
            return null;
        }
        Route other = exchange.reroute(fits, keepsPrefill, outcome);
        if (other == null) {
            if (wasReceived) {
                budget().refund();
            }
            return null;
        }
        runs += mayHaveRun ? 1 : 0;
        hasHarmed |= outcome == Outcome.BROKEN_OFF || outcome == Outcome.STALLED;
        proxy.events().add(ProxyEvent.RETRIED);
        return planOf(other);
    }

    private boolean canServe(Predicate<Endpoint> fits) {
        List<Endpoint> left = exchange.pool().scheduler().pool().endpoints().stream()
                .filter(fits)
                .toList();
        boolean needsPrefill =
                !exchange.handling().decodesAlone() && requireNonNull(placement).prefill() != null;
        return left.stream().anyMatch(Roles::decodes)
                && (!needsPrefill || left.stream().anyMatch(Roles::prefills));
    }

    @Override
    public void releaseBody() {
        exchange.releaseBody();
    }

    @Override
    public boolean onResponseHead(int status, HttpHeaders headers) {
        Placement placed = requireNonNull(placement);
        headers.set("x-epp-endpoint", placed.destinations().get(0).address().toString());
        if (placed.prefill() != null) {
            headers.set("x-epp-prefill-endpoint", placed.prefill().address().toString());
        }
        exchange.addedResponseHeaders().forEach(headers::set);
        return exchange.onResponseHeaders(
                HopHeaders.viewOf(headers, Map.of(":status", Integer.toString(status))), GatewayReport.NONE);
    }

    @Override
    public ByteString onResponseChunk(ByteString chunk) {
        return exchange.onResponseChunk(chunk);
    }

    @Override
    public ByteString onResponseEnd() {
        return exchange.onResponseEnd(true);
    }

    @Override
    public void onRejected(Rejection rejection) {
        exchange.onRejected(rejection);
    }

    @Override
    public void close() {
        exchange.close();
    }
}
