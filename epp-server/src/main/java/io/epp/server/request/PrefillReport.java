package io.epp.server.request;

import com.google.common.base.Enums;
import io.epp.datastore.Health.Outcome;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/**
 * How a split request's prefill leg went. The sidecar sends it in a response header, which the picker removes.
 *
 * @param outcome null if the leg is still running, or failed in a way that shows nothing of its engine
 * @param isFinal whether the client's answer is that leg's failure, so that it says nothing of decode
 */
public record PrefillReport(@Nullable Outcome outcome, boolean isFinal) {
    public static final String HEADER = "x-epp-prefill-outcome";

    /** For a leg that runs at the same time as decode. */
    public static final PrefillReport RUNNING = new PrefillReport(null, false);

    private static final String FINAL = ";final";

    /** An unknown word, as from a newer sidecar, gives no outcome. */
    static PrefillReport parse(String header) {
        String word = header.split(";", -1)[0].toUpperCase(Locale.ROOT);
        return new PrefillReport(Enums.getIfPresent(Outcome.class, word).orNull(), header.endsWith(FINAL));
    }

    /** The header's value. */
    @Override
    public String toString() {
        return (outcome == null ? "unknown" : outcome.name().toLowerCase(Locale.ROOT)) + (isFinal ? FINAL : "");
    }
}
