package io.epp.sim.workload;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.Stream;

/** A mix of the kinds of traffic that pull a picker in different directions, at a moderate load for four 8B ranks. */
public final class DemoWorkload {
    private static final double REQUESTS_PER_SECOND = 16;
    /** Enough that a turn is answered before the conversation's next one is due. */
    private static final int OPEN_CONVERSATIONS = 32;

    private static final int SYSTEM_PROMPTS = 6;
    private static final int SYSTEM_PROMPT_TOKENS = 4096;
    private static final int SHORT_PROMPTS = 3;
    private static final int SHORT_PROMPT_TOKENS = 40;

    private record Conversation(Text history, int turnsLeft) {}

    private final SplittableRandom random;
    private final List<Text> systemPrompts;
    private final List<Text> shortPrompts;
    private final Deque<Conversation> conversations = new ArrayDeque<>();
    private long nowNanos;

    private DemoWorkload(long seed) {
        random = new SplittableRandom(seed);
        systemPrompts = newTexts(SYSTEM_PROMPTS, SYSTEM_PROMPT_TOKENS);
        shortPrompts = newTexts(SHORT_PROMPTS, SHORT_PROMPT_TOKENS);
    }

    /** Poisson arrivals. The same seed gives the same requests, and two seeds share no prefix. */
    public static List<WorkloadRequest> generate(int count, long seed) {
        return Stream.generate(new DemoWorkload(seed)::next).limit(count).toList();
    }

    private WorkloadRequest next() {
        int percentile = random.nextInt(100);
        if (percentile < 45) {
            return request(nextTurn(), Api.CHAT);
        }
        Api api = random.nextBoolean() ? Api.CHAT : Api.COMPLETIONS;
        if (percentile < 70) {
            return request(extended(oneOf(systemPrompts), random.nextInt(50, 500)), api);
        }
        if (percentile < 85) {
            return request(oneOf(shortPrompts), api);
        }
        return request(extended(Text.EMPTY, random.nextInt(500, 3000)), api);
    }

    private Text nextTurn() {
        Conversation conversation = conversations.size() < OPEN_CONVERSATIONS
                ? new Conversation(extended(Text.EMPTY, random.nextInt(1500, 4000)), random.nextInt(4, 12))
                : conversations.removeFirst();
        Text prompt = extended(conversation.history(), random.nextInt(300, 900));
        if (conversation.turnsLeft() > 1) {
            conversations.addLast(new Conversation(prompt, conversation.turnsLeft() - 1));
        }
        return prompt;
    }

    private WorkloadRequest request(Text prompt, Api api) {
        boolean streamed = random.nextInt(4) > 0;
        var request = new WorkloadRequest(nowNanos, prompt, random.nextInt(40, 240), api, streamed);
        nowNanos += Math.round(-Math.log(1 - random.nextDouble()) * 1e9 / REQUESTS_PER_SECOND);
        return request;
    }

    private Text extended(Text start, int moreTokens) {
        return start.then(random.nextLong(), moreTokens);
    }

    private List<Text> newTexts(int count, int tokens) {
        return Stream.generate(() -> extended(Text.EMPTY, tokens)).limit(count).toList();
    }

    private Text oneOf(List<Text> texts) {
        return texts.get(random.nextInt(texts.size()));
    }
}
