package io.epp.server.request;

import com.google.common.base.Enums;
import io.epp.datastore.Address;
import io.epp.datastore.Health.Outcome;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * How a split request's prefill leg went. The sidecar sends it in a response header, which the picker removes.
 *
 * @param outcome null if the leg is still running, or failed in a way that shows nothing of its engine
 * @param encoder null unless the request failed before prefill, on an encoder
 * @param isFinal whether the client's answer is that leg's failure, so that it says nothing of decode
 */
public record PrefillReport(
        @Nullable Outcome outcome,
        boolean isFinal,
        @Nullable FailedEncoder encoder) {
    public static final String HEADER = "x-epp-prefill-outcome";

    /** For a leg that runs at the same time as decode. */
    public static final PrefillReport RUNNING = new PrefillReport(null, false);

    private static final String FINAL = ";final";

    private static final Pattern ENCODER = Pattern.compile(";encoder=([^;=]+)=(\\w+)");

    /** An encoder, and how it failed. */
    public record FailedEncoder(Address address, Outcome outcome) {}

    public PrefillReport(@Nullable Outcome outcome, boolean isFinal) {
        this(outcome, isFinal, null);
    }

    private static @Nullable FailedEncoder encoderIn(String header) {
        Matcher named = ENCODER.matcher(header);
        try {
            return named.find()
                    ? new FailedEncoder(
                            Address.parse(named.group(1)),
                            Outcome.valueOf(named.group(2).toUpperCase(Locale.ROOT)))
                    : null;
        } catch (IllegalArgumentException unknown) {
            return null;
        }
    }

    /** An unknown word, as from a newer sidecar, gives no outcome. */
    static PrefillReport parse(String header) {
        String word = header.split(";", -1)[0].toUpperCase(Locale.ROOT);
        return new PrefillReport(
                Enums.getIfPresent(Outcome.class, word).orNull(), header.endsWith(FINAL), encoderIn(header));
    }

    /** The header's value. */
    @Override
    public String toString() {
        return (outcome == null ? "unknown" : outcome.name().toLowerCase(Locale.ROOT))
                + (encoder == null
                        ? ""
                        : ";encoder=" + encoder.address() + "="
                                + encoder.outcome().name().toLowerCase(Locale.ROOT))
                + (isFinal ? FINAL : "");
    }
}
