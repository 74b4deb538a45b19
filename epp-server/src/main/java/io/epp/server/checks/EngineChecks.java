package io.epp.server.checks;

import static io.epp.server.checks.Finding.Status.FAIL;
import static io.epp.server.checks.Finding.Status.PENDING;
import static io.epp.server.checks.Finding.Status.WARN;

import io.epp.datastore.Endpoint;
import io.epp.datastore.EngineMetrics;
import io.epp.datastore.ScrapeNote;
import io.epp.datastore.Signal;
import io.epp.datastore.scrape.MetricSelector;
import io.epp.scheduling.api.Trait;
import io.epp.scheduling.plugins.prefix.ApproxPrefixCacheProducer;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The checks of each engine's metrics page. */
final class EngineChecks {
    private static final Map<Signal, String> FLAGS = Map.of(
            Signal.WAITING, "--total-queued-requests-metric",
            Signal.RUNNING, "--total-running-requests-metric",
            Signal.KV_USAGE, "--kv-cache-usage-percentage-metric");

    private final PoolView view;

    EngineChecks(PoolView view) {
        this.view = view;
    }

    List<Finding> run() {
        List<Endpoint> pool = view.endpoints();
        if (pool.isEmpty()) {
            return List.of();
        }
        List<Finding> findings = new ArrayList<>(Finding.orPass(
                Check.REACHABILITY, pool.stream().flatMap(this::reachability), "every metrics page can be read"));
        List<Endpoint> read = pool.stream()
                .filter(endpoint -> endpoint.scrapeNote() != null
                        && reachability(endpoint).findAny().isEmpty())
                .toList();
        if (!read.isEmpty()) {
            findings.addAll(engines(read));
            findings.addAll(
                    Finding.orPass(Check.GAUGES, gauges(read), "waiting, running and KV usage are on every page read"));
            findings.addAll(Finding.orPass(
                    Check.PLUGIN_INPUTS, pluginInputs(read), "the pages have whatever else the plugins read"));
        }
        return findings;
    }

    /** A failed scrape is not reported while the endpoint's last metrics are still fresh. */
    private Stream<Finding> reachability(Endpoint endpoint) {
        ScrapeNote note = endpoint.scrapeNote();
        if (note == null) {
            return Stream.of(Finding.of(
                    Check.REACHABILITY,
                    PENDING,
                    endpoint,
                    "its metrics page has not answered yet",
                    "check the network path to it"));
        }
        return note.failure() == null || endpoint.hasFreshPage(view.clock().nanos())
                ? Stream.of()
                : Stream.of(
                        Finding.of(
                                Check.REACHABILITY,
                                FAIL,
                                endpoint,
                                note.failure(),
                                "check that the engine is up, any network policy, and the --model-server-metrics port, path and scheme"));
    }

    private static List<Finding> engines(List<Endpoint> read) {
        Map<String, Long> counts = read.stream()
                .collect(Collectors.groupingBy(EngineChecks::engineOf, TreeMap::new, Collectors.counting()));
        return Finding.orPass(
                Check.ENGINE,
                read.stream()
                        .filter(endpoint -> engineOf(endpoint).isEmpty())
                        .map(endpoint -> Finding.of(
                                Check.ENGINE,
                                WARN,
                                endpoint,
                                "the page has no metric of any known engine",
                                "check that the port is the engine's; SGLang needs --enable-metrics")),
                counts.entrySet().stream()
                        .map(count -> count.getValue() + " " + count.getKey())
                        .collect(Collectors.joining(", ")));
    }

    private static String engineOf(Endpoint endpoint) {
        return Objects.requireNonNull(endpoint.scrapeNote()).engine();
    }

    private Stream<Finding> gauges(List<Endpoint> read) {
        return Stream.of(Signal.values()).flatMap(signal -> {
            List<MetricSelector> tried = view.scraper().get().namesOf(signal);
            String detail = "no " + signal.name().toLowerCase(Locale.ROOT) + " gauge; tried " + tried;
            return read.stream()
                    .filter(endpoint -> !tried.isEmpty()
                            && Double.isNaN(endpoint.lastMetrics().value(signal)))
                    .map(endpoint -> Finding.of(
                            Check.GAUGES,
                            FAIL,
                            endpoint,
                            detail,
                            "give the engine's name for it with " + FLAGS.get(signal)));
        });
    }

    private Stream<Finding> pluginInputs(List<Endpoint> read) {
        List<Finding> findings = new ArrayList<>();
        boolean needsLora = view.uses(Trait.READS_LORA_METRICS);
        boolean needsSize = view.uses(ApproxPrefixCacheProducer.class);
        var custom = view.scraper().get().settings().custom();
        for (Endpoint endpoint : read) {
            EngineMetrics page = endpoint.lastMetrics();
            custom.forEach((key, names) -> {
                if (!page.custom().containsKey(key)) {
                    findings.add(Finding.of(
                            Check.PLUGIN_INPUTS,
                            FAIL,
                            endpoint,
                            "no value for the custom metric " + key + "; tried " + names,
                            "correct its metricSpec"));
                }
            });
            if (needsLora && page.lora() == null) {
                findings.add(Finding.of(
                        Check.PLUGIN_INPUTS,
                        WARN,
                        endpoint,
                        "no LoRA data, which the LoRA plugins read",
                        "start vLLM with --enable-lora, or remove them"));
            }
            if (needsSize && Double.isNaN(page.cacheTokens())) {
                findings.add(Finding.of(
                        Check.PLUGIN_INPUTS,
                        Finding.Status.UNKNOWN,
                        endpoint,
                        "no cache size, so lruCapacityPerServer sizes its prefix index",
                        ""));
            }
        }
        return findings.stream();
    }
}
