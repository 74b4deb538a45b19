package io.epp.server.admin;

import io.epp.scheduling.Explanation;
import io.epp.scheduling.api.Latency;
import io.epp.scheduling.api.Usage;
import io.epp.server.decisions.Decision;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** A routing decision, as {@code /debug/decisions} gives it. */
record DecisionJson(
        long id,
        String time,
        String requestId,
        String model,
        int priority,
        int estimatedPromptTokens,
        boolean rankIsGuessed,
        @Nullable String splitSkipped,
        List<Profile> profiles,
        List<Attempt> earlierAttempts,
        @Nullable EndpointName winner,
        @Nullable EndpointName prefill,
        @Nullable Double waitedSeconds,
        Times targets,
        Times predicted,
        Outcome outcome) {
    record Times(@Nullable Double ttftSeconds, @Nullable Double tpotSeconds) {
        static Times of(Latency latency) {
            return new Times(Json.number(latency.ttft()), Json.number(latency.tpot()));
        }
    }

    record Profile(
            String name,
            int eligible,
            List<Filter> filters,
            int candidateCount,
            List<Candidate> candidates,
            @Nullable Tie tie) {}

    record Tie(int count, String brokenBy, String rule) {}

    record Attempt(EndpointName winner, @Nullable EndpointName prefill, String error) {}

    record Filter(
            String name,
            int droppedCount,
            List<EndpointName> dropped,
            @Nullable String reason) {}

    record Candidate(
            String name,
            String namespace,
            String address,
            boolean picked,
            @Nullable Double total,
            List<Score> scores) {}

    record Score(
            String scorer,
            Map<String, @Nullable Double> input,
            @Nullable Double score,
            double weight) {}

    sealed interface Outcome {}

    record Running(int predictedCachedTokens, boolean ended) implements Outcome {}

    record Ended(
            int predictedCachedTokens,
            boolean ended,
            long status,
            @Nullable String error,
            double seconds,
            @Nullable Long actualCachedTokens,
            @Nullable Long promptTokens,
            @Nullable Long completionTokens,
            Times actual)
            implements Outcome {}

    static DecisionJson of(Decision decision) {
        return new DecisionJson(
                decision.id(),
                decision.time().toString(),
                decision.requestId(),
                decision.model(),
                decision.priority(),
                decision.promptTokens(),
                decision.isRankGuessed(),
                decision.skippedSplit() == null ? null : Json.lowerCase(decision.skippedSplit()),
                decision.profiles().stream().map(DecisionJson::profileOf).toList(),
                decision.earlierAttempts().stream().map(DecisionJson::attemptOf).toList(),
                EndpointName.orNull(decision.endpoint()),
                EndpointName.orNull(decision.prefill()),
                Json.number(decision.waitedSeconds()),
                Times.of(decision.targets()),
                Times.of(decision.predicted()),
                outcomeOf(decision));
    }

    private static Attempt attemptOf(Decision.Attempt attempt) {
        return new Attempt(
                EndpointName.of(attempt.endpoint()), EndpointName.orNull(attempt.prefill()), attempt.error());
    }

    private static Profile profileOf(Explanation profile) {
        Explanation.Tie tie = profile.tie();
        return new Profile(
                profile.profile(),
                profile.eligible(),
                profile.filters().stream().map(DecisionJson::filterOf).toList(),
                profile.scored(),
                profile.best().stream().map(DecisionJson::candidateOf).toList(),
                tie == null ? null : new Tie(tie.count(), tie.brokenBy(), tie.rule()));
    }

    private static Filter filterOf(Explanation.Dropped dropped) {
        return new Filter(
                dropped.filter(),
                dropped.count(),
                dropped.first().stream().map(EndpointName::of).toList(),
                dropped.reason());
    }

    private static Candidate candidateOf(Explanation.Candidate candidate) {
        var name = EndpointName.of(candidate.endpoint());
        return new Candidate(
                name.name(),
                name.namespace(),
                name.address(),
                candidate.picked(),
                Json.number(candidate.total()),
                candidate.scores().stream().map(DecisionJson::scoreOf).toList());
    }

    private static Score scoreOf(Explanation.Score score) {
        Map<String, @Nullable Double> input = new TreeMap<>();
        score.input().forEach((key, value) -> input.put(key, Json.number(value)));
        return new Score(score.scorer(), input, Json.number(score.score()), score.weight());
    }

    private static Outcome outcomeOf(Decision decision) {
        Decision.Outcome ended = decision.outcome().get();
        if (ended == null) {
            return new Running(decision.predictedTokens(), false);
        }
        Usage usage = Objects.requireNonNullElse(ended.usage(), new Usage(-1, -1, -1));
        return new Ended(
                decision.predictedTokens(),
                true,
                ended.status(),
                ended.error(),
                ended.seconds(),
                count(usage.cachedTokens()),
                count(usage.promptTokens()),
                count(usage.completionTokens()),
                Times.of(ended.measured()));
    }

    private static @Nullable Long count(long tokens) {
        return tokens < 0 ? null : tokens;
    }
}
