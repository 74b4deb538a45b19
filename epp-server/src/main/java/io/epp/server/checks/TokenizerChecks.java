package io.epp.server.checks;

import static io.epp.server.checks.Finding.Status.FAIL;
import static io.epp.server.checks.Finding.Status.PASS;
import static io.epp.server.checks.Finding.Status.PENDING;
import static io.epp.server.checks.Finding.Status.WARN;

import io.epp.datastore.Endpoint;
import io.epp.datastore.EndpointSpec;
import io.epp.server.metrics.KvMetrics;
import io.epp.server.tokens.Tokenizing;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.WeakHashMap;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Tries the render service, or each engine as it joins. A trial is repeated only while it fails. For one thread. */
final class TokenizerChecks {
    private static final long RETRY = Duration.ofSeconds(30).toNanos();
    private static final int TRIALS_AT_ONCE = 64;
    private static final String FIX =
            "check token-producer's vllm.url, or that the engines serve /tokenize; until then text is matched approximately";

    private static final class Trials {
        @Nullable
        CompletableFuture<Optional<String>> running;

        Finding.Status status = PENDING;
        String detail = "it has not answered yet";
        long nextAt;
    }

    private final PoolView view;
    private final Map<Endpoint, Trials> trials = new WeakHashMap<>();
    private @Nullable Tokenizing tried;
    private long running;

    TokenizerChecks(PoolView view) {
        this.view = view;
    }

    List<Finding> run() {
        KvMetrics.Watched precise = view.precise().get();
        if (precise == null || view.endpoints().isEmpty()) {
            return List.of();
        }
        Tokenizing tokens = precise.tokens();
        if (!tokens.equals(tried)) {
            tried = tokens;
            trials.clear();
        }
        running = trials.values().stream()
                .filter(some -> some.running != null && !some.running.isDone())
                .count();
        // The reachability check already reports an engine whose metrics cannot be read.
        Stream<Endpoint> asked = tokens.usesRenderService()
                ? view.endpoints().stream().limit(1)
                : view.endpoints().stream()
                        .filter(engine -> engine.scrapeNote() == null
                                || engine.scrapeNote().failure() == null);
        String refusal = tokens.keepsRefusing();
        return Finding.orPass(
                Check.TOKENIZER,
                Stream.concat(
                        asked.map(engine -> check(tokens, engine)).filter(finding -> finding.status() != PASS),
                        Stream.ofNullable(refusal)
                                .map(last -> Finding.of(Check.TOKENIZER, WARN, "it refuses every call; " + last, FIX))),
                "no trial or call has failed");
    }

    private Finding check(Tokenizing tokens, Endpoint engine) {
        long now = view.clock().nanos();
        Trials its = trials.computeIfAbsent(engine, first -> new Trials());
        if (its.running != null && its.running.isDone()) {
            Optional<String> problem = its.running.join();
            its.running = null;
            its.status = problem.isPresent() ? FAIL : PASS;
            its.detail = problem.orElse("");
        }
        boolean isDue = its.status == PENDING || (its.status == FAIL && now - its.nextAt >= 0);
        if (isDue && its.running == null && running++ < TRIALS_AT_ONCE) {
            its.nextAt = now + RETRY;
            its.running = tokens.probe(engine);
        }
        EndpointSpec subject = tokens.usesRenderService() ? null : engine.spec();
        return its.status != FAIL && tokens.keepsFailing(engine)
                ? new Finding(Check.TOKENIZER, FAIL, subject, "real calls keep failing; the log has the cause", FIX)
                : new Finding(Check.TOKENIZER, its.status, subject, its.detail, FIX);
    }
}
