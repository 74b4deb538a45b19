package io.epp.scheduling.plugins.prefix;

import io.epp.datastore.Endpoint;
import io.epp.datastore.PoolSnapshot;
import io.epp.datastore.support.Tally;
import io.epp.kvevents.EventSink;
import io.epp.kvevents.KvEvent;
import io.epp.kvevents.Subscription;
import io.epp.kvevents.TierWeights;
import io.epp.kvevents.precise.PreciseIndex;
import io.epp.kvevents.precise.PreciseIndex.Coverage;
import io.epp.kvevents.precise.PreciseIndex.Matches;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.LeaseObserver;
import io.epp.scheduling.api.PluginContext;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.PrefixMatch;
import io.epp.scheduling.api.PrefixProducer;
import io.epp.scheduling.api.Prompt;
import io.epp.scheduling.api.Prompt.Sequence;
import io.epp.scheduling.api.Request;
import io.epp.scheduling.api.ServedModel;
import io.epp.scheduling.api.TokenKeys;
import io.epp.scheduling.plugins.load.LoadFilters;
import java.util.List;
import java.util.Set;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Matches a prompt against what the engines' KV events say that they hold, and asks the approximate index about
 * whatever those cannot answer. Events must be given to the producer itself, on any one thread.
 */
public final class PrecisePrefixCacheProducer implements PrefixProducer, LeaseObserver, EventSink {
    public static final PluginType<PreciseParameters> TYPE =
            new PluginType<>(PRECISE, PreciseParameters.class, PrecisePrefixCacheProducer::new);

    /** What a request's match on its picked endpoint rested on. */
    public enum Basis {
        PRECISE,
        NO_TOKENS,
        NO_EVENTS,
        PARTIAL_EVENTS,
        UNUSABLE_EVENTS,
        OTHER_MODEL,
        UNPROVEN_TOKENS
    }

    private record Ahead(Request request, Matches matches) {}

    private final Subscription subscription;
    private final int configuredBlockSize;
    private final TierWeights weights;
    private final PreciseIndex index;
    private final PrefixProducer approximate;
    private final TokenProducer tokens;
    private final LongSupplier tokenMemoryBytes;
    private final @Nullable Speculation speculation;
    private final Tally<Basis> picks;
    private final Cycle.Key<Lookup> lookup = new Cycle.Key<>(Lookup::new);

    /** Set while this thread submits a request. One that has to queue is looked up again at its pick, since the caches will have changed. */
    @SuppressWarnings("ThreadLocalUsage") // Each producer has an index of its own, and the value is always removed.
    private final ThreadLocal<@Nullable Ahead> ahead = new ThreadLocal<>();

    private PrecisePrefixCacheProducer(PreciseParameters parameters, PluginContext context) {
        parameters.reportInert(context::warn);
        subscription = parameters.subscription();
        weights = parameters.weights();
        configuredBlockSize = parameters.blockSize();
        LongSupplier bytes = context.claimIndexBytes();
        index = context.keep("index", () -> new PreciseIndex(bytes));
        picks = context.keep("picks", () -> new Tally<>(Basis.class));
        tokenMemoryBytes = context.claimIndexBytes();
        approximate = context.require(context.firstOf(DEFAULT).orElse(DEFAULT), PrefixProducer.class);
        tokens = context.require(context.firstOf(TokenProducer.NAME).orElse(TokenProducer.NAME), TokenProducer.class);
        speculation = parameters.speculativeIndexing()
                ? context.keep(parameters.speculativeTTL(), () -> new Speculation(parameters.speculativeTTL()))
                : null;
    }

    /** For reading. Events go to {@link #apply}, which also ends speculation. */
    public PreciseIndex index() {
        return index;
    }

    public Subscription subscription() {
        return subscription;
    }

    /** The block size in the config, or 0 if it gives none. Only a check reads it. */
    public int configuredBlockSize() {
        return configuredBlockSize;
    }

    public TokenProducer tokens() {
        return tokens;
    }

    /** The memory for remembering which tokens a text gave. */
    public long tokenMemoryBytes() {
        return tokenMemoryBytes.getAsLong();
    }

    /** Picks so far, of prompts long enough for a match to matter. Any thread. */
    public Tally<Basis> picks() {
        return picks;
    }

    @Override
    public void apply(Endpoint rank, String model, List<KvEvent> events) {
        index.apply(rank, model, events);
        if (speculation != null) {
            speculation.onBatch(rank);
        }
    }

    @Override
    public void joinedLate(Endpoint rank) {
        index.joinedLate(rank);
    }

    @Override
    public void forget(Endpoint rank) {
        index.forget(rank);
        if (speculation != null) {
            speculation.forget(rank);
        }
    }

    /** Only events change the index, so a lookup before the lock misses nothing that an earlier pick did. */
    @Override
    public Runnable lookAhead(Request request, PoolSnapshot pool, long now) {
        TokenKeys known = request.prompt().tokenKeys();
        if (known != null) {
            ahead.set(new Ahead(request, lookUp(request, LoadFilters.isAdapter(request.model(), pool, now), known)));
        }
        return ahead::remove;
    }

    @Override
    public PrefixMatch match(Cycle cycle) {
        return cycle.get(lookup);
    }

    @Override
    public long indexedBlocks() {
        return index.size();
    }

    @Override
    public void onPick(Cycle cycle, Endpoint endpoint) {
        Lookup found = cycle.get(lookup);
        if (cycle.decodesOn(endpoint) && !found.isSettled) {
            found.settle(cycle, endpoint);
        }
        if (speculation != null && found.only != null) {
            speculation.add(endpoint, found.only, cycle.request().cacheScope(), cycle.now());
        }
    }

    @Override
    public void onFirstChunk(Cycle cycle, Endpoint endpoint) {
        Sequence only = cycle.get(lookup).only;
        if (speculation != null && only != null) {
            speculation.onAnswer(endpoint, only);
        }
    }

    @Override
    public void onFailed(Cycle cycle, Endpoint endpoint, int cachedTokens) {
        Sequence only = cycle.get(lookup).only;
        if (speculation != null && only != null) {
            speculation.withdraw(endpoint, only);
        }
    }

    /** Whether a rank has announced all of these tokens, or the removal of a part, which shows that they are its own. Any thread. */
    public boolean confirms(Request request, TokenKeys known, PoolSnapshot pool) {
        Matches matches = lookUp(request, false, known);
        return pool.endpoints().stream().anyMatch(rank -> matches.isWhole(rank) || matches.endsAtRemoval(rank));
    }

    @SuppressWarnings("ReferenceEquality") // It is this very request that was looked up, or another.
    private Matches matchesOf(Cycle cycle, TokenKeys known) {
        Ahead found = ahead.get();
        return found != null && found.request() == cycle.request()
                ? found.matches()
                : lookUp(cycle.request(), LoadFilters.isAdapter(cycle), known);
    }

    /** @param runsAsAdapter whether an engine's metrics name the model as an adapter */
    private Matches lookUp(Request request, boolean runsAsAdapter, TokenKeys known) {
        ServedModel model = request.handling().model();
        boolean isAdapter =
                model.kind() == ServedModel.Kind.ADAPTER || (model.kind() != ServedModel.Kind.BASE && runsAsAdapter);
        Set<String> baseNames = model.kind() == ServedModel.Kind.UNKNOWN ? Set.of(model.name()) : model.aliases();
        return index.lookup(model.name(), isAdapter, baseNames, request.cacheSalt(), known.keys(), weights);
    }

    private final class Lookup implements PrefixMatch {
        private final int total;
        private final int[] tokensBySlot;
        private @Nullable Matches matches;
        private boolean isSettled;
        private final boolean hasProvenTokens;

        /** The prompt's head; null for a batch of prompts. */
        private final @Nullable Sequence only;

        Lookup(Cycle cycle) {
            Request request = cycle.request();
            Prompt prompt = request.prompt();
            TokenKeys known = prompt.tokenKeys();
            only = prompt.sequences().size() == 1 ? prompt.sequences().get(0).head() : null;
            long scope = request.cacheScope();
            PrefixMatch guess = approximate.match(cycle);
            total = prompt.tokens();
            tokensBySlot = new int[cycle.pool().slots()];

            matches = known == null ? null : matchesOf(cycle, known);
            hasProvenTokens = known != null && known.isProven();
            for (Endpoint endpoint : cycle.pool().endpoints()) {
                int matched = guess.matchedTokens(endpoint);
                if (known != null && matches != null) {
                    matched = corrected(matched, endpoint, known, matches);
                }
                if (speculation != null && only != null) {
                    matched = Math.max(matched, speculation.creditedTokens(endpoint, only, scope, cycle.now()));
                }
                tokensBySlot[endpoint.slot()] = Math.min(matched, total);
            }
        }

        /**
         * Past the known tokens the guess stands, but only if all before it is still there, and at that tier's worth. It
         * also stands where the index may have missed blocks or the tokens may be wrong, so that events never cost a hit.
         */
        private static int corrected(int guessed, Endpoint endpoint, TokenKeys known, Matches matches) {
            Coverage coverage = matches.coverage(endpoint);
            if (coverage != Coverage.COMPLETE && coverage != Coverage.PARTIAL) {
                return guessed;
            }
            int run = matches.run(endpoint);
            double held = run == 0 ? 0 : (double) run / known.keys().length * known.covered();
            // A hybrid model may lack its state within the known tokens, yet hold one well past them.
            if (matches.isWhole(endpoint)
                    && (!matches.lacksState(endpoint) || guessed >= known.covered() + Prompt.MIN_USEFUL_TOKENS)) {
                held = Math.max(held, guessed);
            }
            int precise = (int) Math.round(run == 0 ? held : held * matches.weighted(endpoint) / run);
            return guessed > held && (!known.isProven() || matches.mayGoOn(endpoint)) ? guessed : precise;
        }

        /** Counts the pick and marks its blocks as used. The matches then go, because they are as long as the prompt. */
        void settle(Cycle cycle, Endpoint decode) {
            if (total >= Prompt.MIN_USEFUL_TOKENS) {
                picks.add(basis(decode));
            }
            Matches found = matches;
            if (found != null) {
                found.touch(decode);
                cycle.stages().forEach(stage -> found.touch(stage.endpoint()));
            }
            matches = null;
            isSettled = true;
        }

        private Basis basis(Endpoint endpoint) {
            if (matches == null) {
                return index.hasPublishers() ? Basis.NO_TOKENS : Basis.NO_EVENTS;
            }
            return switch (matches.coverage(endpoint)) {
                case COMPLETE -> hasProvenTokens ? Basis.PRECISE : Basis.UNPROVEN_TOKENS;
                case PARTIAL -> Basis.PARTIAL_EVENTS;
                case OTHER_MODEL -> Basis.OTHER_MODEL;
                case UNUSABLE -> Basis.UNUSABLE_EVENTS;
                case SILENT -> Basis.NO_EVENTS;
            };
        }

        @Override
        public int totalBlocks() {
            return Prompt.blocksOf(total);
        }

        @Override
        public int matchedBlocks(Endpoint endpoint) {
            int matched = matchedTokens(endpoint);
            return matched == total ? totalBlocks() : matched / Prompt.BLOCK_TOKENS;
        }

        @Override
        public int matchedTokens(Endpoint endpoint) {
            return tokensBySlot[endpoint.slot()];
        }
    }
}
