package io.epp.server.checks;

import static io.epp.server.checks.Finding.Status.FAIL;
import static io.epp.server.checks.Finding.Status.PASS;
import static io.epp.server.checks.Finding.Status.PENDING;
import static io.epp.server.checks.Finding.Status.UNKNOWN;
import static io.epp.server.checks.Finding.Status.WARN;

import io.epp.datastore.Endpoint;
import io.epp.kvevents.precise.PreciseIndex;
import io.epp.kvevents.zmq.PublisherStatus;
import io.epp.server.metrics.KvMetrics;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** The checks of KV events, their block size and the size of the precise index. */
final class PreciseChecks {
    /** How long the index counts as full after it last evicted a block. */
    private static final Duration FULL_FOR = Duration.ofMinutes(10);

    private final PoolView view;
    private long lostBlocks;
    private long lostAt;

    PreciseChecks(PoolView view) {
        this.view = view;
    }

    List<Finding> run() {
        KvMetrics.Watched precise = view.precise().get();
        List<Endpoint> pool = view.endpoints();
        var ports = new PortAdvice(view.eventSources().get(), pool);
        if (precise == null || pool.isEmpty()) {
            return pool.stream().flatMap(ports::unheard).toList();
        }
        List<Finding> findings = new ArrayList<>(Finding.orPass(
                Check.KV_EVENTS,
                pool.stream().flatMap(endpoint -> events(precise, ports, endpoint)),
                "every rank's events arrive and decode"));
        findings.addAll(Finding.orPass(
                Check.BLOCK_SIZE,
                pool.stream().flatMap(endpoint -> blockSize(precise, endpoint)),
                "events, pages and config agree, where they say"));
        findings.add(indexSize(precise.producer().index()));
        return findings;
    }

    private Finding indexSize(PreciseIndex index) {
        long lost = index.skipped(PreciseIndex.Skip.MEMORY);
        long now = view.clock().nanos();
        if (lost != lostBlocks) {
            lostBlocks = lost;
            lostAt = now;
        }
        return lost == 0 || now - lostAt >= FULL_FOR.toNanos()
                ? Finding.of(Check.INDEX_SIZE, PASS, "the precise index has room for the engines' blocks", "")
                : Finding.of(
                        Check.INDEX_SIZE,
                        WARN,
                        "the precise index is full at " + index.maxBytes() + " bytes, and has let go of " + lost
                                + " blocks that the engines held; prompts with those are matched approximately",
                        "raise --max-index-size, of which the precise index gets a third");
    }

    private static Stream<Finding> events(KvMetrics.Watched precise, PortAdvice ports, Endpoint endpoint) {
        PublisherStatus status = precise.events().status(endpoint);
        String fix = ports.fix(endpoint, status == null ? null : status.dialled());
        if (status == null || (!status.connected() && status.lastError() == null)) {
            return Stream.of(
                    status == null || status.dialled() != null
                            ? Finding.of(Check.KV_EVENTS, PENDING, endpoint, "not connected yet", fix)
                            : Finding.of(
                                    Check.KV_EVENTS,
                                    UNKNOWN,
                                    endpoint,
                                    "it is to connect to the picker, and has sent nothing here",
                                    ""));
        }
        if (!status.connected()) {
            Finding.Status verdict = ports.isAwaited(endpoint) ? PENDING : FAIL;
            return Stream.of(Finding.of(Check.KV_EVENTS, verdict, endpoint, String.valueOf(status.lastError()), fix));
        }
        if (ports.isAnothers(endpoint, status.dialled())) {
            return Stream.of(Finding.of(
                    Check.KV_EVENTS, FAIL, endpoint, status.dialled() + " is another rank's publisher", fix));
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
