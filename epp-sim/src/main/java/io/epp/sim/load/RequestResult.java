package io.epp.sim.load;

import io.epp.datastore.Address;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * What became of one request.
 *
 * @param endpoint where it went, if that is known
 * @param status the HTTP status, or 0 if none came
 * @param failure the cause, or null if a whole answer came
 * @param timeToFirstToken in real time; null unless an answer was streamed, as only then does a client see it
 */
public record RequestResult(
        @Nullable Address endpoint,
        int status,
        @Nullable String failure,
        @Nullable Duration timeToFirstToken,
        int promptTokens,
        int cachedTokens) {

    static RequestResult failed(@Nullable Address endpoint, int status, String failure) {
        return new RequestResult(endpoint, status, failure, null, 0, 0);
    }

    public boolean succeeded() {
        return failure == null;
    }
}
