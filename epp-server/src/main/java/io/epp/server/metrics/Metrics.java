package io.epp.server.metrics;

import io.epp.datastore.Clock;
import io.epp.datastore.Datastore;
import io.epp.datastore.Endpoint;
import io.epp.datastore.scrape.ScrapeFailure;
import io.epp.datastore.scrape.Scraper;
import io.epp.datastore.support.Tally;
import io.epp.scheduling.Named;
import io.epp.scheduling.Scheduler;
import io.epp.scheduling.Telemetry;
import io.epp.scheduling.api.SplitObstacle;
import io.epp.scheduling.plugins.latency.Speed;
import io.epp.scheduling.plugins.profile.RolloutScreener;
import io.micrometer.core.instrument.Tags;
import io.prometheus.metrics.core.metrics.CounterWithCallback;
import io.prometheus.metrics.core.metrics.GaugeWithCallback;
import io.prometheus.metrics.model.snapshots.MetricSnapshots;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Semaphore;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** Every series of one pool. */
public final class Metrics extends MetricsPage {
    private final RequestMetrics requests;

    private final Telemetry plugins;
    private final SignalMetrics signals;

    /** For a pool that shares nothing with others. */
    public Metrics(Datastore datastore, Clock clock, String poolName, LabelLimits labels) {
        this(
                datastore,
                clock,
                poolName,
                labels,
                new LabelRoom(new Semaphore(Integer.MAX_VALUE)),
                new Tally<>(SplitObstacle.class));
    }

    public Metrics(
            Datastore datastore,
            Clock clock,
            String poolName,
            LabelLimits labels,
            LabelRoom room,
            Tally<SplitObstacle> skippedSplits) {
        super(skippedSplits);
        var series = new Series(registry, meters, histograms);
        var attempts = new Attempts(clock);
        datastore.subscribe(attempts);
        registry.register(attempts);
        registry.register(new PoolMetrics(datastore, clock, poolName));
        signals = new SignalMetrics(meters, datastore, clock);
        requests = new RequestMetrics(
                series,
                clock,
                new ClientLabels(labels, room, clock),
                attempts,
                new FlowMetrics(series, clock, poolName),
                skippedSplits());
        gauge(
                "epp_failing_endpoints",
                "Endpoints that get only probes",
                () -> (double) datastore.snapshot().endpoints().stream()
                        .filter(endpoint -> endpoint.health().isFailing())
                        .count());

        plugins = new PluginMetrics(series, clock);
    }

    /** Scrapes take turns here, so that none sees the rows that another is replacing. */
    @Override
    synchronized MetricSnapshots scrape() {
        signals.refresh();
        return super.scrape();
    }

    public RequestMetrics requests() {
        return requests;
    }

    public FlowMetrics flow() {
        return requests.flow;
    }

    public Telemetry plugins() {
        return plugins;
    }

    /** Adds the series of what is in flight, and of a rollout. */
    public void watch(Scheduler scheduler) {
        var load = new OpenLoad(scheduler, requests.clientLabels);
        scheduler.observe("open-load", load);
        registry.register(load);
        GaugeWithCallback.builder()
                .name(Series.GO_PREFIX + "disaggregatedset_revision_gating_share")
                .help("The share of new requests that each revision gets")
                .labelNames("plugin_name", "revision")
                .callback(gauge -> {
                    synchronized (scheduler.lock()) {
                        for (Named<RolloutScreener> screener :
                                scheduler.policy().ofKind(RolloutScreener.class)) {
                            Map<String, Integer> weights = screener.plugin().weightsOf(scheduler.pool());
                            double total = weights.values().stream()
                                    .mapToDouble(weight -> weight)
                                    .sum();
                            weights.forEach(
                                    (revision, weight) -> gauge.call(weight / total, screener.name(), revision));
                        }
                    }
                })
                .register(registry);
        CounterWithCallback.builder()
                .name(Series.GO_PREFIX + "disaggregatedset_strict_revision_no_match_total")
                .help("Requests for a revision that no endpoint has")
                .labelNames("plugin_name")
                .callback(counter -> scheduler
                        .policy()
                        .ofKind(RolloutScreener.class)
                        .forEach(screener ->
                                counter.call((double) screener.plugin().unmatched(), screener.name())))
                .register(registry);
    }

    public void watchSpeeds(Supplier<Map<Endpoint, Speed>> speeds) {
        signals.speeds = speeds;
    }

    public void watch(Supplier<Scraper> scraper) {
        gauge(
                "epp_scrape_interval_seconds",
                "The shortest time between scrapes of one port, stretched if the pool exceeds the budget",
                () -> RequestRecord.seconds(scraper.get().effectiveInterval().toNanos()));
        counter(
                "epp_dropped_adapter_lists_total",
                "Metrics pages whose adapters' names had no room",
                () -> scraper.get().memory().droppedAdapterLists());
        String scrapes = "epp_scrapes_total";
        String help = "Scrapes of engine metrics: ok, or why they failed";
        counter(scrapes, help, Tags.of("result", "ok"), () -> scraper.get().completedScrapes());
        counter(
                scrapes,
                help,
                "result",
                ScrapeFailure.class,
                cause -> scraper.get().failedScrapes(cause));
        for (String prefix : List.of(Series.GO_PREFIX, "llm_d_inference_scheduler_")) {
            CounterWithCallback.builder()
                    .name(prefix + "datalayer_poll_errors_total")
                    .help("Failed scrapes of engine metrics")
                    .labelNames("source_type")
                    .callback(counter -> counter.call(
                            Stream.of(ScrapeFailure.values())
                                    .mapToDouble(cause -> (double) scraper.get().failedScrapes(cause))
                                    .sum(),
                            "metrics-data-source"))
                    .register(registry);
        }
    }
}
