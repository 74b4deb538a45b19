package io.epp.sim.workload;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** Streamed chats with Poisson arrivals, each kind pulling a policy another way. Counts are for eight engines. */
public enum Generated {
    /** 150 prefixes of 6,000 tokens, each with five questions of 1,200; 1,000 out. */
    SHARED(1000),
    /** 1,000 prefixes of 8,000 tokens, popular by Zipf's law with exponent 1.1, plus 200; 200 out. */
    ZIPF(200),
    /** Four in five share one prefix of 8,000 tokens and the rest have a unique one of 2,000; plus 200; 200 out. */
    HOT(200),
    /** Unique prompts of 2,000 tokens; 300 out. */
    NONE(300),
    /** Sessions of 4 to 20 turns that grow from 7,000 tokens by 1,150, enough to fill the KV memory; 150 out. */
    AGENT(150),
    /** Eight identical prompts of 4,000 tokens at once; 300 out. */
    BURST(300),
    /** Unique prompts of 200, 20,000 and 2,000 tokens from the tenants small, large and medium, which send as many tokens each; 10 out. */
    TENANTS(10);

    private static final int BURST_SIZE = 8;
    private static final int MEAN_SESSION_TOKENS = 14_500;

    private final int outputTokens;

    Generated(int outputTokens) {
        this.outputTokens = outputTokens;
    }

    /**
     * The same seed gives the same requests.
     *
     * @param kvTokens one engine's KV memory
     */
    public Workload generate(int count, int engines, int kvTokens, long seed) {
        var random = new SplittableRandom(seed);
        double scale = (double) engines / Workload.ENGINES_PER_COPY;
        Supplier<Text> prompts = switch (this) {
            case SHARED -> shared((int) Math.ceil(150 * scale), random);
            case ZIPF -> zipf((int) Math.ceil(1000 * scale), random);
            case HOT -> hot(random);
            case NONE -> () -> Text.EMPTY.then(random.nextLong(), 2000);
            case AGENT -> agent((int) Math.max(2, (long) engines * kvTokens / MEAN_SESSION_TOKENS), random);
            case BURST -> () -> Text.EMPTY.then(random.nextLong(), 4000);
            case TENANTS -> () -> Text.EMPTY.then(random.nextLong(), tenantsPromptTokens(random.nextInt(111)));
        };
        List<WorkloadRequest> requests = new ArrayList<>(count);
        long now = 0;
        while (requests.size() < count) {
            Text prompt = prompts.get();
            var request = new WorkloadRequest(now, prompt, outputTokens, Api.CHAT, true, tenantOf(prompt), 0, 0, 0);
            for (int i = 0; i < (this == BURST ? BURST_SIZE : 1) && requests.size() < count; i++) {
                requests.add(request);
            }
            now += Math.round(-Math.log(1 - random.nextDouble()) * 1e9);
        }
        return new Workload(toString(), requests);
    }

    private static int tenantsPromptTokens(int draw) {
        return draw < 100 ? 200 : draw < 110 ? 2000 : 20_000;
    }

    private String tenantOf(Text prompt) {
        return this != TENANTS ? "" : Map.of(200, "small", 2000, "medium").getOrDefault(prompt.tokens(), "large");
    }

    @Override
    public String toString() {
        return name().toLowerCase(Locale.ROOT);
    }

    private static Supplier<Text> shared(int groups, SplittableRandom random) {
        List<Text> prompts = prefixes(groups, 6000, random).stream()
                .flatMap(prefix -> Stream.generate(() -> prefix.then(random.nextLong(), 1200))
                        .limit(5))
                .toList();
        return () -> prompts.get(random.nextInt(prompts.size()));
    }

    private static Supplier<Text> zipf(int count, SplittableRandom random) {
        List<Text> prefixes = prefixes(count, 8000, random);
        double[] cumulative = new double[count];
        for (int rank = 0; rank < count; rank++) {
            cumulative[rank] = (rank == 0 ? 0 : cumulative[rank - 1]) + StrictMath.pow(rank + 1, -1.1);
        }
        return () -> {
            int found = Arrays.binarySearch(cumulative, random.nextDouble(cumulative[count - 1]));
            return prefixes.get(found >= 0 ? found : -found - 1).then(random.nextLong(), 200);
        };
    }

    private static Supplier<Text> hot(SplittableRandom random) {
        Text hot = Text.EMPTY.then(random.nextLong(), 8000);
        return () -> {
            Text start = random.nextInt(5) > 0 ? hot : Text.EMPTY.then(random.nextLong(), 2000);
            return start.then(random.nextLong(), 200);
        };
    }

    /** A turn comes from the half of the sessions that has waited longer, so the one before it has been answered. */
    private static Supplier<Text> agent(int live, SplittableRandom random) {
        record Session(Text history, int turnsLeft) {}
        List<Session> longestWaitingFirst = new ArrayList<>();
        return () -> {
            Text prompt;
            int turnsLeft;
            // A new session replaces one that ended, so the live ones stay near their number.
            if (longestWaitingFirst.size() < live) {
                prompt = Text.EMPTY.then(random.nextLong(), 7000);
                turnsLeft = random.nextInt(4, 21) - 1;
            } else {
                Session session = longestWaitingFirst.remove(random.nextInt(live / 2));
                prompt = session.history().then(random.nextLong(), 1150);
                turnsLeft = session.turnsLeft() - 1;
            }
            if (turnsLeft > 0) {
                longestWaitingFirst.add(new Session(prompt, turnsLeft));
            }
            return prompt;
        };
    }

    private static List<Text> prefixes(int count, int tokens, SplittableRandom random) {
        return Stream.generate(() -> Text.EMPTY.then(random.nextLong(), tokens))
                .limit(count)
                .toList();
    }
}
