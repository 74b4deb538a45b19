package io.epp.server.checks;

import static io.epp.server.checks.Finding.Status.FAIL;

import io.epp.datastore.Endpoint;
import io.epp.kvevents.zmq.PublisherStatus;
import io.epp.scheduling.Named;
import io.epp.scheduling.api.PrefixProducer;
import io.epp.scheduling.api.Scorer;
import io.epp.server.decisions.DecisionLog;
import io.epp.server.decisions.Traffic;
import io.epp.server.metrics.KvMetrics;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.WeakHashMap;
import java.util.stream.Collectors;

/** The checks that judge the traffic that has been routed. Only one thread may use it. */
final class TrafficChecks {
    private static final int RUNS_WITHOUT_INPUT = 20;
    private static final int UNANNOUNCED_PROMPTS = 10;
    private static final int PREDICTIONS = 10;
    private static final double DELIVERED_SHARE = 0.5;
    private static final int LOADED_REQUESTS = 8;
    private static final Duration IDLE_FOR = Duration.ofSeconds(30);
    private static final Duration EVIDENCE_LASTS = Duration.ofMinutes(30);

    /** What was last seen of one endpoint. */
    private static final class Watch {
        long messages = -1;
        long promptsAtLastMessage;
        long requests = -1;
        long busyOrAloneAt;
        long predictions;
        long predictedAt;
    }

    private final PoolView view;
    private final DecisionLog decisions;
    private final SpeedChecks speeds;
    private final Map<Endpoint, Watch> watches = new WeakHashMap<>();

    TrafficChecks(PoolView view, DecisionLog decisions) {
        this.view = view;
        this.decisions = decisions;
        speeds = new SpeedChecks(view);
    }

    List<Finding> run() {
        List<Finding> findings = new ArrayList<>();
        for (Named<Scorer> scorer : view.policy().get().ofKind(Scorer.class)) {
            if (decisions.runsWithoutInput(scorer.name()) >= RUNS_WITHOUT_INPUT) {
                findings.add(
                        Finding.of(
                                Check.SCORER_INPUT,
                                FAIL,
                                scorer.name() + " had no input for the last " + RUNS_WITHOUT_INPUT
                                        + " or more requests, so it decides nothing",
                                "fix the metric that it reads; have the gateway send request bodies for a prefix scorer, and response bodies for slack-scorer"));
            }
        }
        if (decisions.runsWithoutPrompt() >= RUNS_WITHOUT_INPUT
                && !view.policy().get().ofKind(PrefixProducer.class).isEmpty()) {
            findings.add(Finding.of(
                    Check.SCORER_INPUT,
                    FAIL,
                    "the last " + RUNS_WITHOUT_INPUT + " or more requests showed no prompt, so no prefix is matched",
                    "have the gateway send request bodies before the pick, uncompressed"));
        }
        KvMetrics.Watched precise = view.precise().get();
        if (precise != null) {
            findings.addAll(TokenChecks.of(precise.tokens()));
        }
        long now = view.clock().nanos();
        List<Endpoint> pool = view.endpoints();
        Map<String, Double> busiest = pool.stream()
                .collect(Collectors.toMap(TrafficChecks::familyOf, endpoint -> endpoint.load(now), Math::max));
        for (Endpoint endpoint : pool) {
            Watch watch = watches.computeIfAbsent(endpoint, first -> new Watch());
            Traffic.Totals totals = decisions.trafficOf(endpoint).totals();
            checkPublisher(endpoint, watch, totals, findings);
            double sibling = busiest.getOrDefault(familyOf(endpoint), 0.0);
            if (totals.requests() != watch.requests || endpoint.load(now) > 0 || sibling < LOADED_REQUESTS) {
                watch.requests = totals.requests();
                watch.busyOrAloneAt = now;
            } else if (now - watch.busyOrAloneAt >= IDLE_FOR.toNanos()) {
                findings.add(
                        Finding.of(
                                Check.IDLE_RANK,
                                FAIL,
                                endpoint,
                                "idle for " + IDLE_FOR.toSeconds() + " s or more, while another rank of its pod has "
                                        + (long) sibling + " requests",
                                "see in /debug/decisions what outweighs load, and check that the gateway can reach every rank's port"));
            }
            if (totals.predictions() != watch.predictions) {
                watch.predictions = totals.predictions();
                watch.predictedAt = now;
            }
            if (totals.predictions() >= PREDICTIONS
                    && now - watch.predictedAt < EVIDENCE_LASTS.toNanos()
                    && totals.deliveredShare() < DELIVERED_SHARE) {
                findings.add(
                        Finding.of(
                                Check.CACHE_HITS,
                                FAIL,
                                endpoint,
                                "it delivered " + Math.round(100 * totals.deliveredShare())
                                        + "% of the cache hits that were predicted",
                                "check that prefix caching is on, that the gateway obeys the pick, and that the index is not larger than the cache"));
            }
        }
        findings.addAll(HealthChecks.of(view));
        findings.addAll(speeds.run());
        return findings;
    }

    private void checkPublisher(Endpoint endpoint, Watch watch, Traffic.Totals totals, List<Finding> findings) {
        KvMetrics.Watched precise = view.precise().get();
        PublisherStatus status = precise == null ? null : precise.events().status(endpoint);
        if (status == null || status.messages() != watch.messages) {
            watch.promptsAtLastMessage = watch.messages < 0 && status != null && status.messages() == 0
                    ? watch.promptsAtLastMessage
                    : totals.newPrompts();
            watch.messages = status == null ? -1 : status.messages();
        } else if (totals.newPrompts() - watch.promptsAtLastMessage >= UNANNOUNCED_PROMPTS) {
            findings.add(
                    Finding.of(
                            Check.SILENT_PUBLISHER,
                            FAIL,
                            endpoint,
                            "it has answered at least " + (totals.newPrompts() - watch.promptsAtLastMessage)
                                    + " new prompts and published no event",
                            "check enable_kv_cache_events and prefix caching on the engine, and that the event port is this rank's"));
        }
    }

    /** Ranks of one pod, or outside Kubernetes of one host, that have the same labels. */
    private static String familyOf(Endpoint endpoint) {
        return endpoint.address().ip() + " " + endpoint.spec().labels().hashCode();
    }
}
