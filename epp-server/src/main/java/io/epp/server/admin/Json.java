package io.epp.server.admin;

import io.epp.datastore.Endpoint;
import io.epp.datastore.EndpointSpec;
import io.epp.datastore.ScrapeNote;
import io.epp.datastore.Signal;
import io.epp.kvevents.Tier;
import io.epp.scheduling.Explanation;
import io.epp.scheduling.api.Usage;
import io.epp.server.checks.Finding;
import io.epp.server.checks.PoolView;
import io.epp.server.decisions.Decision;
import io.epp.server.decisions.DecisionLog;
import io.epp.server.decisions.Traffic;
import io.epp.server.metrics.KvMetrics;
import io.epp.server.models.EngineModels;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ArrayNode;
import tools.jackson.databind.node.ObjectNode;

/** The JSON forms of findings, endpoints and decisions. A number that is not known is null. */
public final class Json {
    private Json() {}

    public static ObjectNode object() {
        return JsonMapper.shared().createObjectNode();
    }

    /** The worst first. */
    public static void addFindings(ObjectNode to, List<Finding> findings) {
        ArrayNode list = to.putArray("checks");
        findings.stream()
                .sorted(Comparator.comparing(Finding::status).reversed())
                .forEach(finding -> {
                    ObjectNode item = list.addObject()
                            .put("check", finding.check().label())
                            .put("status", lowerCase(finding.status()));
                    putEndpoint(item, "endpoint", finding.endpoint());
                    item.put("detail", finding.detail()).put("mend", finding.mend());
                });
    }

    /** Without an insight, there are no figures of traffic. */
    public static void addEndpoints(ObjectNode to, PoolView sources, @Nullable DecisionLog decisions) {
        ArrayNode list = to.putArray("endpoints");
        long now = sources.clock().nanos();
        KvMetrics.Watched precise = sources.precise().get();
        for (Endpoint endpoint : sources.datastore().snapshot().endpoints()) {
            EndpointSpec spec = endpoint.spec();
            ScrapeNote note = endpoint.scrapeNote();
            ObjectNode item = name(list.addObject(), spec)
                    .put(
                            "pod",
                            spec.pod() == null
                                    ? spec.address().ip()
                                    : spec.pod().name())
                    .put("role", spec.labels().get(EndpointSpec.ROLE_LABEL))
                    .put("engine", note == null ? null : note.engine())
                    .put("health", endpoint.health().isFailing() ? "failing" : "ok")
                    .put("inFlight", endpoint.inFlight())
                    .put("scrapeError", note == null ? null : note.failure());
            ObjectNode signals = item.putObject("signals");
            for (Signal signal : Signal.values()) {
                putNumber(
                        signals.putObject(lowerCase(signal)).put("state", lowerCase(endpoint.state(signal, now))),
                        "value",
                        endpoint.lastMetrics().value(signal));
            }
            EngineModels served = sources.models().catalog().listOf(spec.address());
            if (served != null) {
                ArrayNode models = item.putArray("models");
                served.models()
                        .forEach(model -> models.addObject()
                                .put("name", model.name())
                                .put("adapterOf", model.isAdapter() ? model.parent() : null)
                                .put(
                                        "contextLength",
                                        model.contextLength() == 0 ? null : Long.valueOf(model.contextLength())));
            }
            if (precise != null) {
                ObjectNode blocks = item.putObject("cachedBlocks");
                Stream.of(Tier.values())
                        .forEach(tier -> blocks.put(
                                lowerCase(tier), precise.producer().index().blocks(endpoint, tier)));
            }
            if (decisions != null) {
                Traffic.Totals totals = decisions.trafficOf(endpoint).totals();
                item.put("requests", totals.requests())
                        .put("promptTokens", totals.promptTokens())
                        .put("cachedTokens", totals.cachedTokens());
            }
        }
    }

    static void addDecision(ArrayNode to, Decision decision) {
        ObjectNode item = to.addObject()
                .put("time", decision.time().toString())
                .put("requestId", decision.requestId())
                .put("model", decision.model())
                .put("priority", decision.priority())
                .put("estimatedPromptTokens", decision.promptTokens())
                .put("rankIsGuessed", decision.isRankGuessed())
                .put("splitSkipped", decision.skippedSplit() == null ? null : lowerCase(decision.skippedSplit()));
        ArrayNode profiles = item.putArray("profiles");
        decision.profiles().forEach(profile -> addProfile(profiles.addObject(), profile));
        putEndpoint(item, "winner", decision.endpoint());
        putEndpoint(item, "prefill", decision.prefill());
        ObjectNode outcome = item.putObject("outcome").put("predictedCachedTokens", decision.predictedTokens());
        Decision.Outcome ended = decision.outcome().get();
        outcome.put("ended", ended != null);
        if (ended != null) {
            outcome.put("status", ended.status()).put("error", ended.error()).put("seconds", ended.seconds());
            Usage usage = Objects.requireNonNullElse(ended.usage(), new Usage(-1, -1, -1));
            putCount(outcome, "actualCachedTokens", usage.cachedTokens());
            putCount(outcome, "promptTokens", usage.promptTokens());
            putCount(outcome, "completionTokens", usage.completionTokens());
        }
    }

    private static void addProfile(ObjectNode item, Explanation profile) {
        ArrayNode filters = item.put("name", profile.profile())
                .put("eligible", profile.eligible())
                .putArray("filters");
        for (Explanation.Dropped dropped : profile.filters()) {
            ArrayNode first = filters.addObject()
                    .put("name", dropped.filter())
                    .put("droppedCount", dropped.count())
                    .putArray("dropped");
            dropped.first().forEach(spec -> name(first.addObject(), spec));
        }
        ArrayNode candidates = item.put("candidateCount", profile.scored()).putArray("candidates");
        for (Explanation.Candidate candidate : profile.best()) {
            ObjectNode entry =
                    name(candidates.addObject(), candidate.endpoint()).put("picked", candidate.picked());
            putNumber(entry, "total", candidate.total());
            ArrayNode scores = entry.putArray("scores");
            for (Explanation.Score score : candidate.scores()) {
                ObjectNode part = scores.addObject().put("scorer", score.scorer());
                ObjectNode input = part.putObject("input");
                new TreeMap<>(score.input()).forEach((key, value) -> putNumber(input, key, value));
                putNumber(part, "score", score.score());
                part.put("weight", score.weight());
            }
        }
    }

    private static ObjectNode name(ObjectNode item, EndpointSpec spec) {
        return item.put("name", spec.name())
                .put("namespace", spec.namespace())
                .put("address", spec.address().toString());
    }

    private static void putEndpoint(ObjectNode item, String key, @Nullable EndpointSpec spec) {
        if (spec == null) {
            item.putNull(key);
        } else {
            name(item.putObject(key), spec);
        }
    }

    private static void putNumber(ObjectNode item, String key, double value) {
        item.put(key, Double.isFinite(value) ? Double.valueOf(value) : null);
    }

    private static void putCount(ObjectNode item, String key, long count) {
        item.put(key, count < 0 ? null : Long.valueOf(count));
    }

    private static String lowerCase(Enum<?> constant) {
        return constant.name().toLowerCase(Locale.ROOT);
    }
}
