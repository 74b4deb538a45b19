package io.epp.scheduling;

import io.epp.datastore.Clock;
import io.epp.datastore.Endpoint;
import io.epp.scheduling.api.Admitter;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.Decider;
import io.epp.scheduling.api.Gate;
import io.epp.scheduling.api.HeaderWriter;
import io.epp.scheduling.api.Latency;
import io.epp.scheduling.api.LatencyPredictor;
import io.epp.scheduling.api.LeaseObserver;
import io.epp.scheduling.api.Placement;
import io.epp.scheduling.api.PrefixMatch;
import io.epp.scheduling.api.PrefixProducer;
import io.epp.scheduling.api.Refusal;
import io.epp.scheduling.api.RequestObserver;
import io.epp.scheduling.api.RequestSummary;
import io.epp.scheduling.api.Screener;
import io.epp.scheduling.plugins.profile.Deciders;
import java.time.Duration;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A policy's plugins by their jobs. A request keeps those that it began with. Call under the scheduler's lock. */
record Plugins(
        Policy policy,
        List<Named<Admitter>> admitters,
        List<Named<Screener>> screeners,
        List<Named<LeaseObserver>> observers,
        List<Named<PrefixProducer>> prefixProducers,
        List<Named<HeaderWriter>> headerWriters,
        List<Named<RequestObserver>> requestObservers,
        List<Named<Gate>> gates,
        List<Named<LatencyPredictor>> predictors,
        PluginInvoker invoker) {
    Plugins(Policy policy, List<Named<LeaseObserver>> moreObservers, PluginInvoker invoker) {
        this(
                policy,
                policy.ofKind(Admitter.class),
                policy.ofKind(Screener.class),
                Stream.concat(policy.ofKind(LeaseObserver.class).stream(), moreObservers.stream())
                        .toList(),
                policy.ofKind(PrefixProducer.class),
                policy.ofKind(HeaderWriter.class),
                policy.ofKind(RequestObserver.class),
                policy.ofKind(Gate.class),
                policy.ofKind(LatencyPredictor.class).stream()
                        .sorted(Comparator.comparing(
                                predictor -> predictor.type().equals(LatencyPredictor.DEFAULT)))
                        .toList(),
                invoker);
    }

    void admit(Cycle cycle) {
        for (Named<Admitter> admitter : admitters) {
            var unused = invoker.call(
                    admitter,
                    () -> {
                        admitter.plugin().admit(cycle);
                        return true;
                    },
                    () -> true);
        }
    }

    /** A screener that fails is skipped. */
    Constraints.Choice screen(Cycle cycle, Constraints.Choice among) {
        Constraints.Choice left = among;
        for (Named<Screener> screener : screeners) {
            List<Endpoint> given = left.endpoints();
            Set<Endpoint> kept = invoker.call(
                    screener, () -> Set.copyOf(screener.plugin().screen(cycle, given)), () -> Set.copyOf(given));
            if (given.stream().noneMatch(kept::contains)) {
                throw new Refusal(
                        Refusal.Kind.UNAVAILABLE, screener.name() + " left none of " + given.size() + " endpoints");
            }
            left = left.keeping(screener.name(), kept::contains);
        }
        return left;
    }

    /** A coordinator sends {@code prefer: if-available} to learn whether decode can do without a prefill. Only the decider by prefix can tell. */
    void refuseIfNotCached(Cycle cycle, Endpoint pick) {
        if (!Deciders.asksForCacheOnly(cycle.request())) {
            return;
        }
        boolean isCached = policy.ofKind(Decider.class).stream()
                .filter(decider -> decider.type().equals(Deciders.PREFIX_BASED.name()))
                .findFirst()
                .map(decider -> !invoker.call(decider, () -> decider.plugin().shouldSplit(cycle, pick), () -> true))
                .orElse(false);
        if (!isCached) {
            throw new Refusal(
                    Refusal.Kind.NOT_CACHED,
                    "the request prefers to be served only if its prompt is cached, and it is not known to be");
        }
    }

    /** If the handler fails, one profile places the whole request. */
    Placement place(Cycle cycle, Function<String, List<Endpoint>> runProfile) {
        return invoker.call(policy.handler(), () -> policy.handler().plugin().handle(cycle, runProfile), () -> {
            Set<String> names = policy.profiles().keySet();
            String profile = Stream.of("decode", "default")
                    .filter(names::contains)
                    .findFirst()
                    .orElseGet(() -> Collections.min(names));
            return new Placement(runProfile.apply(profile), Placement.Split.NOT_ASKED, null, 0);
        });
    }

    /** Throws {@link Held} if a gate wants the request to wait, and it may. */
    void passGates(Cycle cycle, Placement placement) {
        for (Named<Gate> gate : gates) {
            Duration longest = invoker.call(gate, () -> gate.plugin().hold(cycle, placement), () -> Duration.ZERO);
            if (longest.compareTo(Duration.ZERO) > 0 && cycle.waited().mayGoOn()) {
                throw new Held(gate.name(), longest);
            }
        }
    }

    /** Null if no plugin predicts. */
    @Nullable
    Prediction predict(Cycle cycle, Endpoint prefill, Endpoint decode, Clock clock) {
        if (predictors.isEmpty()) {
            return null;
        }
        Named<LatencyPredictor> predictor = predictors.get(0);
        long start = clock.nanos();
        Latency latency =
                invoker.ask(predictor, () -> predictor.plugin().predict(cycle, prefill, decode), () -> Latency.NONE);
        return new Prediction(predictor, latency, clock.nanos() - start);
    }

    Profile profile(String name) {
        Profile profile = policy.profiles().get(name);
        if (profile == null) {
            throw new IllegalStateException(policy.handler().name() + " asked for the unknown profile " + name);
        }
        return profile;
    }

    /** Takes the lock itself, and only if a plugin listens. */
    void report(RequestSummary summary, @Nullable Cycle cycle, Object lock) {
        for (Named<RequestObserver> observer : requestObservers) {
            synchronized (lock) {
                invoker.run(observer, () -> observer.plugin().onFinished(summary, cycle));
            }
        }
    }

    void tell(Consumer<LeaseObserver> event) {
        for (Named<LeaseObserver> observer : observers) {
            invoker.run(observer, () -> event.accept(observer.plugin()));
        }
    }

    /** The fewest tokens that any producer believed cached there before the pick. */
    int cachedTokens(Cycle cycle, Endpoint endpoint) {
        return prefixProducers.stream()
                .mapToInt(producer -> invoker.ask(
                        producer, () -> producer.plugin().match(cycle).matchedTokens(endpoint), () -> 0))
                .min()
                .orElse(0);
    }

    /** Gives the tokens believed cached there: by the precise index if there is one, else the fewest by any. */
    int reportPrefixes(Cycle cycle, Endpoint picked) {
        int precise = -1;
        int fewest = prefixProducers.isEmpty() ? 0 : Integer.MAX_VALUE;
        for (Named<PrefixProducer> producer : prefixProducers) {
            int[] tokens = {0};
            invoker.run(producer, () -> tokens[0] = reportPrefix(producer, cycle, picked));
            precise = producer.type().equals(PrefixProducer.PRECISE) ? tokens[0] : precise;
            fewest = Math.min(fewest, tokens[0]);
        }
        return precise >= 0 ? precise : fewest;
    }

    private int reportPrefix(Named<PrefixProducer> producer, Cycle cycle, Endpoint picked) {
        PrefixMatch match = producer.plugin().match(cycle);
        if (match.totalBlocks() > 0) {
            invoker.telemetry()
                    .prefixMatched(
                            producer,
                            (double) match.matchedBlocks(picked) / match.totalBlocks(),
                            match.matchedTokens(picked),
                            producer.plugin().indexedBlocks());
        }
        return match.matchedTokens(picked);
    }
}
