package io.epp.server.checks;

import java.util.Comparator;
import java.util.List;
import java.util.stream.Stream;

/** The checks that need no traffic. Only one thread may run them, and they may block it. */
public final class Preflight {
    private final PoolView view;
    private final PoolChecks pool;
    private final EngineChecks engines;
    private final PreciseChecks precise;
    private final TokenizerChecks tokenizers;

    public Preflight(PoolView view) {
        this.view = view;
        pool = new PoolChecks(view);
        engines = new EngineChecks(view);
        precise = new PreciseChecks(view);
        tokenizers = new TokenizerChecks(view);
    }

    public List<Finding> run() {
        return Stream.of(pool.run(), engines.run(), precise.run(), tokenizers.run(), ModelChecks.of(view))
                .flatMap(List::stream)
                .sorted(Comparator.comparing(Finding::check))
                .toList();
    }
}
