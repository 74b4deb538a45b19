package io.epp.server.checks;

import java.util.Comparator;
import java.util.List;
import java.util.stream.Stream;

/** The checks that need no traffic. For one thread, which they may block. */
public final class Preflight {
    private final PoolView sources;
    private final PoolChecks pool;
    private final EngineChecks engines;
    private final PreciseChecks precise;
    private final TokenizerChecks tokenizers;

    public Preflight(PoolView sources) {
        this.sources = sources;
        pool = new PoolChecks(sources);
        engines = new EngineChecks(sources);
        precise = new PreciseChecks(sources);
        tokenizers = new TokenizerChecks(sources);
    }

    public List<Finding> run() {
        return Stream.of(pool.run(), engines.run(), precise.run(), tokenizers.run(), ModelChecks.of(sources))
                .flatMap(List::stream)
                .sorted(Comparator.comparing(Finding::check))
                .toList();
    }
}
