package io.epp.server.tokens;

import io.epp.datastore.Clock;
import io.epp.datastore.Datastore;
import io.epp.datastore.Endpoint;
import io.epp.server.body.request.Api;
import io.epp.server.body.request.Rendering;
import io.epp.server.tls.ClientTls;
import io.epp.server.tls.EngineAccess;
import java.time.Duration;
import java.util.EnumMap;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.WeakHashMap;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Chooses the tokenizer for a request, and remembers which of them serve which render routes. Any thread. */
final class Tokenizers {
    private static final long MISSING_ROUTE_NANOS = Duration.ofMinutes(1).toNanos();

    /** Once one engine has lacked a route, the others are tried no more often than this. */
    private static final long BETWEEN_TRIALS_NANOS = Duration.ofSeconds(1).toNanos();

    /** The render service, or one engine. */
    static final class Tokenizer {
        final String url;
        final EngineAccess access;
        final boolean isEngine;
        final Breaker breaker = new Breaker();
        private final Set<Api> renders = EnumSet.noneOf(Api.class);
        private final Map<Api, Long> lackedAt = new EnumMap<>(Api.class);

        private Tokenizer(String url, EngineAccess access, boolean isEngine) {
            this.access = access;
            this.url = url;
            this.isEngine = isEngine;
        }
    }

    /** A tokenizer that may be called now, and whether to ask its render route first. */
    record Target(Tokenizer tokenizer, boolean tryRender) {}

    private final Datastore datastore;
    private final Clock clock;
    private final Supplier<EngineAccess> access;
    private final @Nullable Tokenizer service;
    private final Map<Endpoint, Tokenizer> engines = new WeakHashMap<>();
    private final Map<Api, Long> triedAt = new EnumMap<>(Api.class);
    private int turn;

    /** @param serviceUrl null to ask the pool's engines in turn */
    Tokenizers(@Nullable String serviceUrl, @Nullable ClientTls serviceTls, Tokenizing.Engines pool, Clock clock) {
        datastore = pool.datastore();
        access = pool.access();
        this.clock = clock;
        service = serviceUrl == null ? null : new Tokenizer(serviceUrl, new EngineAccess(serviceTls, ""), false);
    }

    /** The render service, or else that engine. */
    synchronized Tokenizer of(Endpoint engine) {
        return service != null
                ? service
                : engines.computeIfAbsent(
                        engine, first -> new Tokenizer(access.get().urlOf(engine.address()), access.get(), true));
    }

    /** One that renders the request if there is any, since only those are exact. Null if none can be called now. */
    synchronized @Nullable Target next(Rendering request, Predicate<Endpoint> hasModel) {
        long now = clock.nanos();
        Api api = request.api();
        Tokenizer renderer = inTurn(hasModel, tokenizer -> mayRender(tokenizer, api, now), now);
        if (renderer != null) {
            if (!renderer.renders.contains(api)) {
                triedAt.computeIfPresent(api, (same, before) -> now);
            }
            return new Target(renderer, true);
        }
        Tokenizer plain = request.suitsTokenize() ? inTurn(hasModel, tokenizer -> tokenizer.isEngine, now) : null;
        return plain == null ? null : new Target(plain, false);
    }

    synchronized void onRendered(Tokenizer tokenizer, Api api) {
        if (tokenizer.renders.add(api)) {
            triedAt.remove(api);
        }
    }

    synchronized void onMissingRoute(Tokenizer tokenizer, Api api) {
        tokenizer.renders.remove(api);
        tokenizer.lackedAt.put(api, clock.nanos());
        triedAt.put(api, clock.nanos());
    }

    synchronized long openBreakers() {
        return Stream.concat(
                        Stream.of(service),
                        datastore.snapshot().endpoints().stream().map(engines::get))
                .filter(tokenizer -> tokenizer != null && tokenizer.breaker.isOpen())
                .count();
    }

    private boolean mayRender(Tokenizer tokenizer, Api api, long now) {
        Long lacked = tokenizer.lackedAt.get(api);
        Long tried = triedAt.get(api);
        return tokenizer.renders.contains(api)
                || ((lacked == null || now - lacked >= MISSING_ROUTE_NANOS)
                        && (tried == null || now - tried >= BETWEEN_TRIALS_NANOS));
    }

    private @Nullable Tokenizer inTurn(Predicate<Endpoint> hasModel, Predicate<Tokenizer> fits, long now) {
        if (service != null) {
            return fits.test(service) && service.breaker.tryCall(now) ? service : null;
        }
        List<Endpoint> pool = datastore.snapshot().endpoints();
        for (int tried = 0; tried < pool.size(); tried++) {
            turn = (turn + 1) % pool.size();
            Tokenizer engine = of(pool.get(turn));
            if (fits.test(engine) && hasModel.test(pool.get(turn)) && engine.breaker.tryCall(now)) {
                return engine;
            }
        }
        return null;
    }
}
