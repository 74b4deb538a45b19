package io.epp.server.checks;

import static io.epp.server.checks.Finding.Status.FAIL;
import static io.epp.server.checks.Finding.Status.PENDING;
import static io.epp.server.checks.Finding.Status.UNKNOWN;
import static io.epp.server.checks.Finding.Status.WARN;

import io.epp.datastore.Endpoint;
import io.epp.kvevents.PreciseIndex;
import io.epp.kvevents.zmq.PublisherStatus;
import io.epp.server.metrics.KvMetrics;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** The checks of KV events and their block size. */
final class PreciseChecks {
    private final Sources sources;

    PreciseChecks(Sources sources) {
        this.sources = sources;
    }

    List<Finding> run() {
        KvMetrics.Watched precise = sources.precise().get();
        List<Endpoint> pool = sources.endpoints();
        if (precise == null || pool.isEmpty()) {
            return List.of();
        }
        List<Finding> findings = new ArrayList<>(Finding.orPass(
                Check.KV_EVENTS,
                pool.stream().flatMap(endpoint -> events(precise, endpoint)),
                "every rank's events arrive and decode"));
        findings.addAll(Finding.orPass(
                Check.BLOCK_SIZE,
                pool.stream().flatMap(endpoint -> blockSize(precise, endpoint)),
                "events, pages and config agree, where they say"));

        return findings;
    }

    private static Stream<Finding> events(KvMetrics.Watched precise, Endpoint endpoint) {
        PublisherStatus status = precise.events().status(endpoint);
        String mend = "check the engine's --kv-events-config against --kv-events-port";
        if (status == null || (!status.connected() && status.lastError() == null)) {
            return Stream.of(
                    status == null || status.dialled() != null
                            ? Finding.of(Check.KV_EVENTS, PENDING, endpoint, "not connected yet", mend)
                            : Finding.of(
                                    Check.KV_EVENTS,
                                    UNKNOWN,
                                    endpoint,
                                    "it is to connect to the picker, and has sent nothing here",
                                    ""));
        }
        if (!status.connected()) {
            return Stream.of(Finding.of(Check.KV_EVENTS, FAIL, endpoint, String.valueOf(status.lastError()), mend));
        }
        if (status.unreadable() != null) {
            return Stream.of(Finding.of(
                    Check.KV_EVENTS,
                    FAIL,
                    endpoint,
                    status.unreadable(),
                    "the engine's event encoding is unknown to this release; upgrade epp, or pin the engine"));
        }
        return status.messages() > 0
                ? Stream.of()
                : Stream.of(Finding.of(
                        Check.KV_EVENTS, UNKNOWN, endpoint, "connected, but it has had nothing to publish", ""));
    }

    private static Stream<Finding> blockSize(KvMetrics.Watched precise, Endpoint endpoint) {
        PreciseIndex.Shape shape = precise.producer().index().shapeOf(endpoint);
        double onPage = endpoint.lastMetrics().blockTokens();
        int actual = shape.blockSize() > 0 ? shape.blockSize() : (int) onPage;
        int configured = precise.producer().configuredBlockSize();
        if (shape.misfit() != null) {
            return Stream.of(Finding.of(
                    Check.BLOCK_SIZE,
                    FAIL,
                    endpoint,
                    shape.misfit(),
                    "those blocks cannot be indexed; check the engine's block size and its event publisher"));
        }
        if (actual != onPage && !Double.isNaN(onPage)) {
            return Stream.of(Finding.of(
                    Check.BLOCK_SIZE,
                    WARN,
                    endpoint,
                    "its events have blocks of " + actual + " tokens, and its metrics page says " + (int) onPage,
                    "check that the event port is this engine's"));
        }
        return configured > 0 && actual > 0 && configured != actual
                ? Stream.of(Finding.of(
                        Check.BLOCK_SIZE,
                        WARN,
                        endpoint,
                        "the config says blocks of " + configured + " tokens, and the engine has " + actual,
                        "epp goes by the engine's, but a Go picker would match nothing; correct tokenProcessorConfig"))
                : Stream.of();
    }
}
