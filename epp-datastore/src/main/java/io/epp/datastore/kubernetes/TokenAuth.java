package io.epp.datastore.kubernetes;

import io.epp.datastore.Clock;
import io.fabric8.kubernetes.api.model.authentication.TokenReviewBuilder;
import io.fabric8.kubernetes.api.model.authentication.TokenReviewStatus;
import io.fabric8.kubernetes.api.model.authentication.UserInfo;
import io.fabric8.kubernetes.api.model.authorization.v1.SubjectAccessReviewBuilder;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.KubernetesClientException;
import java.io.IOException;
import java.time.Duration;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Map;

/** Asks the API server whose a bearer token is and whether they may get a path, and remembers the answer briefly. */
public final class TokenAuth {
    private static final int MAX_REMEMBERED = 256;
    private static final int MAX_TOKEN_CHARS = 16_384;
    private static final Duration ALLOWED_FOR = Duration.ofMinutes(1);
    private static final Duration ALLOWED_IN_OUTAGE_FOR = Duration.ofHours(1);
    private static final Duration REFUSED_FOR = Duration.ofSeconds(10);

    public enum Verdict {
        ALLOWED,
        UNAUTHENTICATED,
        FORBIDDEN
    }

    private record Question(String token, String path) {}

    private record Answer(Verdict verdict, long expiresAt) {}

    private final KubernetesClient client;
    private final Clock clock;
    private final Map<Question, Answer> answers = Collections.synchronizedMap(new LinkedHashMap<>(16, 0.75f, true) {
        @Override
        protected boolean removeEldestEntry(Map.Entry<Question, Answer> eldest) {
            return size() > MAX_REMEMBERED;
        }
    });

    public TokenAuth(KubernetesClient client, Clock clock) {
        this.client = client;
        this.clock = clock;
    }

    /**
     * Blocks; any thread.
     *
     * @throws IOException if the API server gave no answer, or this picker may not ask
     */
    public Verdict check(String token, String path) throws IOException {
        if (token.isEmpty() || token.length() > MAX_TOKEN_CHARS) {
            return Verdict.UNAUTHENTICATED;
        }
        var question = new Question(token, path);
        Answer answer = answers.get(question);
        if (answer == null || clock.nanos() - answer.expiresAt() >= 0) {
            try {
                Verdict verdict = ask(question);
                answer = new Answer(
                        verdict, clock.nanos() + (verdict == Verdict.ALLOWED ? ALLOWED_FOR : REFUSED_FOR).toNanos());
            } catch (KubernetesClientException e) {
                ApiFailure failure = ApiFailure.of(e);
                if (!failure.isRefusal() && answer != null && outlivesOutage(answer)) {
                    return answer.verdict();
                }
                throw new IOException(failure.reason(), e);
            }
            answers.put(question, answer);
        }
        return answer.verdict();
    }

    /** Otherwise an outage would take away the very metrics that report it. */
    private boolean outlivesOutage(Answer answer) {
        return answer.verdict() == Verdict.ALLOWED
                && clock.nanos() - answer.expiresAt() < ALLOWED_IN_OUTAGE_FOR.toNanos();
    }

    private Verdict ask(Question question) {
        TokenReviewStatus identity = client.tokenReviews()
                .create(new TokenReviewBuilder()
                        .withNewSpec()
                        .withToken(question.token())
                        .endSpec()
                        .build())
                .getStatus();
        if (identity == null || !Boolean.TRUE.equals(identity.getAuthenticated())) {
            return Verdict.UNAUTHENTICATED;
        }
        UserInfo user = identity.getUser();
        var review = new SubjectAccessReviewBuilder()
                .withNewSpec()
                .withUser(user.getUsername())
                .withUid(user.getUid())
                .withGroups(user.getGroups())
                .withExtra(user.getExtra())
                .withNewNonResourceAttributes(question.path(), "get")
                .endSpec()
                .build();
        Boolean allowed = client.authorization()
                .v1()
                .subjectAccessReview()
                .create(review)
                .getStatus()
                .getAllowed();
        return Boolean.TRUE.equals(allowed) ? Verdict.ALLOWED : Verdict.FORBIDDEN;
    }
}
