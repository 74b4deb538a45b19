package io.epp.server.http.disagg;

import io.epp.scheduling.api.Stage;
import io.epp.server.body.request.Api;
import io.epp.server.http.Target;
import io.netty.handler.codec.http.HttpHeaders;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Where a request goes, and with what.
 *
 * @param headers for every leg, but without the rank
 * @param source a peer that has more of the prompt cached; null for none
 * @param prefill null to send the body to decode as it is
 */
public record Plan(
        Api api,
        Target decode,
        @Nullable Target prefill,
        List<Target> encoders,
        @Nullable Target source,
        HttpHeaders headers) {
    /** The stages that run before decode. */
    public List<String> earlierStages() {
        return Stream.of(encoders.isEmpty() ? null : Stage.ENCODE, prefill == null ? null : Stage.PREFILL)
                .filter(Objects::nonNull)
                .toList();
    }
}
