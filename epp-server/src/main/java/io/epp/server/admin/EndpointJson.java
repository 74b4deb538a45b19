package io.epp.server.admin;

import static com.fasterxml.jackson.annotation.JsonInclude.Include.NON_NULL;

import com.fasterxml.jackson.annotation.JsonInclude;
import io.epp.datastore.Endpoint;
import io.epp.datastore.EndpointSpec;
import io.epp.datastore.Health;
import io.epp.datastore.ScrapeNote;
import io.epp.datastore.Signal;
import io.epp.kvevents.Tier;
import io.epp.scheduling.plugins.latency.Speed;
import io.epp.server.checks.PoolView;
import io.epp.server.decisions.DecisionLog;
import io.epp.server.decisions.Traffic;
import io.epp.server.metrics.KvMetrics;
import io.epp.server.models.EngineModels;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * An endpoint's state, as {@code /debug/endpoints} and the doctor give it.
 *
 * @param healthCause left out while its health is {@code ok}, as is the same in words
 * @param prefillTokensPerSecond left out until it has been learnt, as is the gap between tokens
 * @param models left out until the engine has listed them
 * @param cachedBlocks by tier; left out without a precise index
 * @param requests left out by the doctor, which sees no traffic, as are the two token counts and the same three for the last minute
 */
public record EndpointJson(
        String name,
        String namespace,
        String address,
        String pod,
        @Nullable String role,
        @Nullable String engine,
        String health,
        @JsonInclude(NON_NULL) @Nullable String healthCause,
        @JsonInclude(NON_NULL) @Nullable String healthDetail,
        long inFlight,
        @Nullable String scrapeError,
        Map<String, SignalJson> signals,
        @JsonInclude(NON_NULL) @Nullable Double prefillTokensPerSecond,
        @JsonInclude(NON_NULL) @Nullable Double tokenGapSeconds,
        @JsonInclude(NON_NULL) @Nullable List<ModelJson> models,
        @JsonInclude(NON_NULL) @Nullable Map<String, Long> cachedBlocks,
        @JsonInclude(NON_NULL) @Nullable Long requests,
        @JsonInclude(NON_NULL) @Nullable Long promptTokens,
        @JsonInclude(NON_NULL) @Nullable Long cachedTokens,
        @JsonInclude(NON_NULL) @Nullable LastMinuteJson lastMinute) {
    public record LastMinuteJson(long requests, long promptTokens, long cachedTokens) {}

    public record SignalJson(String state, @Nullable Double value) {}

    public record ModelJson(
            String name,
            @Nullable String adapterOf,
            @Nullable Long contextLength) {
        private static ModelJson of(EngineModels.Model model) {
            return new ModelJson(
                    model.name(),
                    model.isAdapter() ? model.parent() : null,
                    model.contextLength() == 0 ? null : model.contextLength());
        }
    }

    /** Lists the pool's endpoints. Their traffic is included if a decision log is given. */
    public static List<EndpointJson> listOf(PoolView view, @Nullable DecisionLog decisions) {
        Map<Endpoint, Speed> speeds = view.speeds().get();
        return view.datastore().snapshot().endpoints().stream()
                .map(endpoint -> of(
                        endpoint,
                        view,
                        speeds.getOrDefault(endpoint, Speed.UNKNOWN),
                        decisions == null ? null : decisions.trafficOf(endpoint)))
                .toList();
    }

    private static EndpointJson of(Endpoint endpoint, PoolView view, Speed speed, @Nullable Traffic traffic) {
        EndpointSpec spec = endpoint.spec();
        ScrapeNote note = endpoint.scrapeNote();
        EngineModels served = view.models().catalog().listOf(spec.address());
        KvMetrics.Watched precise = view.precise().get();
        long now = view.clock().nanos();
        Health.Cause cause = endpoint.health().cause(now);
        Traffic.Totals totals = traffic == null ? null : traffic.totals();
        Traffic.LastMinute recent = traffic == null ? null : traffic.lastMinute(now);
        return new EndpointJson(
                spec.name(),
                spec.namespace(),
                spec.address().toString(),
                spec.pod() == null ? spec.address().ip() : spec.pod().name(),
                spec.labels().get(EndpointSpec.ROLE_LABEL),
                note == null ? null : note.engine(),
                Json.lowerCase(endpoint.health().state(now)),
                cause == null ? null : Json.lowerCase(cause),
                cause == null ? null : cause.wording(),
                endpoint.inFlight(),
                note == null ? null : note.failure(),
                byName(
                        Signal.values(),
                        signal -> new SignalJson(
                                Json.lowerCase(endpoint.state(signal, now)),
                                Json.number(endpoint.lastMetrics().value(signal)))),
                Json.number(speed.prefillTokensPerSecond()),
                Json.number(speed.tokenGapSeconds()),
                served == null
                        ? null
                        : served.models().stream().map(ModelJson::of).toList(),
                precise == null
                        ? null
                        : byName(
                                Tier.values(),
                                tier -> precise.producer().index().blocks(endpoint, tier)),
                totals == null ? null : totals.requests(),
                totals == null ? null : totals.promptTokens(),
                totals == null ? null : totals.cachedTokens(),
                recent == null
                        ? null
                        : new LastMinuteJson(recent.requests(), recent.promptTokens(), recent.cachedTokens()));
    }

    private static <E extends Enum<E>, V> Map<String, V> byName(E[] constants, Function<E, V> value) {
        Map<String, V> values = new LinkedHashMap<>();
        for (E constant : constants) {
            values.put(Json.lowerCase(constant), value.apply(constant));
        }
        return values;
    }
}
